package otlp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/gofrs/flock"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

// A progress keeps how far one collector has accepted a project's ledger.
type progress struct {
	address string
	file    jsonfile.File[storedProgress]
	lock    string // held while sending, so that two senders never send the same spans
}

type storedProgress struct {
	Endpoint string        `json:"endpoint"` // for a person who looks for the file
	Cursor   ledger.Cursor `json:"cursor"`
}

func openProgress(p *project.Project, address string) progress {
	sum := sha256.Sum256([]byte(address))
	name := p.Path("state", "sent", fmt.Sprintf("%x", sum[:8]))
	file := jsonfile.File[storedProgress]{
		Path: name + ".json", Loss: "sends the whole ledger again, under the same ids", Backup: backup.Of(p.Path(), p.Keys()),
	}
	return progress{address, file, name + ".sender"}
}

// take waits for any other sender, until ctx ends.
func (p progress) take(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(p.lock)
	err := p.file.Backup.Retry(func() error {
		if err := os.MkdirAll(filepath.Dir(p.lock), 0o700); err != nil {
			return err
		}
		_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, hint.With(fmt.Errorf("another `grit audit send` is still sending this project's calls to %s", p.address), "leave it to that one, or end it")
	}
	return lock, jsonfile.Inaccessible(err)
}

func (p progress) load() (ledger.Cursor, error) {
	stored, err := p.file.Read()
	return stored.Cursor, err
}

// save writes nothing if the cursor has not moved, as it most often has not for a follower.
func (p progress) save(cursor ledger.Cursor) error {
	if len(cursor.Running) == 0 {
		cursor.Running = []ledger.ID{} // as it is read back
	}
	return p.file.Update(func(stored *storedProgress) bool {
		moved := !reflect.DeepEqual(stored.Cursor, cursor)
		*stored = storedProgress{p.address, cursor}
		return moved
	})
}
