package history

import (
	"context"

	"github.com/grit-mcp/grit/internal/base/lines"
	"github.com/grit-mcp/grit/internal/history/repo"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/snap"
)

// stillStaged returns the paths that went back, but whose staged copy has one of
// the changes taken. The next commit would bring that change back.
func stillStaged(ctx context.Context, p *project.Project, taken, done []snap.Change, index map[string]string) (found []string, err error) {
	staged := map[string]string{}
	for _, c := range done {
		if object, differs := index[c.Path]; differs {
			staged[c.Path] = object
		}
	}
	var objects []string
	for _, c := range taken {
		if staged[c.Path] != "" && c.Kind == snap.Modified && c.After.Size <= lines.MaxBytes {
			objects = append(objects, staged[c.Path])
		}
	}
	blobs := repo.Blobs(ctx, p.Root, objects)
	for _, c := range taken {
		object, differs := staged[c.Path]
		if !differs {
			continue
		}
		has := (object == "") == (c.Kind == snap.Deleted)
		if blob, read := blobs[object]; read && c.Kind == snap.Modified {
			has, err = hasChange(p.Store(), blob, c)
			if err != nil {
				return nil, err
			}
		}
		if has {
			found = append(found, c.Path)
			delete(staged, c.Path)
		}
	}
	return found, nil
}

// hasChange reports whether taking a change out of some content would alter it.
func hasChange(store *snap.Store, content string, c snap.Change) (bool, error) {
	before, after, err := versions(store, c)
	if err != nil || content == after.Content {
		return err == nil, err
	}
	staged := after
	staged.Content = content
	without, clean := takeOut(staged, before, after)
	return clean && without.Content != content, nil
}
