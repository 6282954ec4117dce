// Package otlp sends a project's ledger to an OpenTelemetry collector, as spans
// in OTLP's JSON over HTTP.
//
// The ledger is the queue: a sender only reads it, and keeps a cursor for each
// collector, which moves once that has accepted a request. So nothing is lost,
// and what was in flight at a crash goes again, under the same ids.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

const (
	pollInterval = 500 * time.Millisecond
	// signingTime is how soon after a record a wrapper renews the head.
	signingTime = time.Second
	// maxFaults is how many times in a row a follower may find the ledger unreadable.
	// It is so for a moment during a restart, and while .grit/ is put back.
	maxFaults = 4
)

// Options say what is sent.
type Options struct {
	Follow  bool // go on until the context ends
	Content bool // also send arguments, results and prompts
	Version string
	Note    func(string) // is told what a person should know, and does not end the run
}

// Totals count what a collector has accepted.
type Totals struct {
	Spans    int
	Calls    int       // the spans that are calls or rollbacks
	Rejected int       // the spans that it then said it had dropped
	Head     ledger.ID // the record under the newest head, or 0 if none was sent
}

type sender struct {
	Options
	project   *project.Project
	collector *collector
	progress  progress
	start     []byte // of each request
	limit     int    // bytes of spans in a request
	batch     batch
	cursor    ledger.Cursor // as it is stored
	totals    Totals
	noted     string // the last of the collector's remarks
}

// Send sends what the collector does not have yet. The totals hold also if it fails.
func Send(ctx context.Context, p *project.Project, config *Config, options Options) (Totals, error) {
	host, _ := os.Hostname() // without one, the attribute is left out
	resource := map[string]string{"service.version": options.Version, "host.name": host, "grit.project": p.Root}
	maps.Copy(resource, config.resource)
	s := &sender{
		Options: options, project: p, collector: newCollector(config, options.Version), progress: openProgress(p, config.Address()),
		start: requestStart(resource, options.Version), limit: maxBytes,
	}
	defer s.collector.client.CloseIdleConnections()
	run := s.once
	if s.Follow {
		run = s.follow
	}
	err := run(ctx)
	return s.totals, err
}

func (s *sender) once(ctx context.Context) error {
	err := s.pass(ctx)
	// The newest calls of a running wrapper are not signed yet, and the next run may be far off.
	if err == nil && s.totals.Calls > 0 && s.cursor.Head < s.cursor.Seq && sleep(ctx, signingTime) {
		err = s.pass(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return hint.With(errors.New("interrupted"), goesAgain)
	}
	return err
}

func (s *sender) follow(ctx context.Context) error {
	for faults := 0; ; {
		err := s.pass(ctx)
		_, unreadable := errors.AsType[*ledgerError](err)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil, errors.Is(err, ledger.ErrNoChain):
			faults = 0
		case unreadable && faults < maxFaults:
			faults++
		default:
			return err
		}
		if !sleep(ctx, pollInterval) {
			return nil
		}
	}
}

// A ledgerError is a failure to read the ledger, as against one to send it.
type ledgerError struct{ error }

func (e *ledgerError) Unwrap() error { return e.error }

// pass sends what the ledger holds now.
func (s *sender) pass(ctx context.Context) error {
	// The lock would make .grit/ where there is none.
	if _, err := ledger.Summarise(s.project.Path(), s.project.Keys()); errors.Is(err, ledger.ErrNoChain) {
		return err
	}
	lock, err := s.takeLock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	stored, err := s.progress.load()
	if err != nil {
		return err
	}
	// A follower keeps its place while a call has deleted the file.
	if stored.Chain != "" {
		s.cursor = stored
	}

	s.batch = batch{encoder{s.batch.buf[:0]}, s.batch.spans[:0]}
	content, end := s.newMask(), s.cursor
	for item, err := range ledger.Since(s.project.Path(), s.project.Keys(), s.cursor) {
		if err != nil {
			return &ledgerError{err}
		}
		if item.Skipped != nil {
			s.Note("not sent: " + item.Skipped.Error())
		}
		if end.Chain != "" && end.Chain != item.Cursor.Chain {
			s.Note(fmt.Sprintf("chain %s has replaced chain %s; sending it from its start", item.Cursor.Chain, end.Chain))
		}
		end = item.Cursor
		s.batch.add(item, content)
		if len(s.batch.spans) >= maxSpans || len(s.batch.buf) > s.limit {
			if err := s.sendRequest(ctx); err != nil {
				return err
			}
		}
	}
	for len(s.batch.spans) > 0 {
		if err := s.sendRequest(ctx); err != nil {
			return err
		}
	}
	return s.advance(end)
}

func (s *sender) takeLock(ctx context.Context) (io.Closer, error) {
	if s.Follow {
		return s.progress.take(ctx)
	}
	ctx, cancel := s.collector.withTimeout(ctx)
	defer cancel()
	return s.progress.take(ctx)
}

// newMask returns nil unless content is sent. The ledger was masked as it was
// written, and this covers what has entered the vault since.
func (s *sender) newMask() mask {
	if !s.Content {
		return nil
	}
	load := sync.OnceValue(func() func(string) string {
		hide, _ := s.project.DisplayMask() // a vault that cannot be opened is skipped
		return hide
	})
	return func(text string) string {
		if text == "" {
			return ""
		}
		return load()(text)
	}
}

// sendRequest sends as many of the batch's spans as fit. If the collector finds
// that too large, it sends none, and lowers the limit for the rest of the run.
func (s *sender) sendRequest(ctx context.Context) error {
	n := s.batch.fit(s.limit)
	sent := s.batch.spans[:n]
	got, err := s.deliver(ctx, s.batch.request(s.start, n))
	if _, tooLarge := errors.AsType[*tooLargeError](err); tooLarge && n > 1 {
		s.limit = sent[n-1].end / 2
		return nil
	}
	if err != nil {
		return err
	}
	s.count(sent, got)
	cursor := sent[n-1].cursor
	s.batch.drop(n)
	return s.advance(cursor)
}

func (s *sender) count(sent []queued, got receipt) {
	s.totals.Spans += len(sent)
	s.totals.Rejected += min(got.rejected, len(sent))
	for _, span := range sent {
		if span.isCall {
			s.totals.Calls++
		}
	}
	if head := sent[len(sent)-1].cursor.Head; head != s.cursor.Head {
		s.totals.Head = head
	}
	switch {
	case got.rejected > 0:
		s.Note(fmt.Sprintf("the collector rejected %d of %d spans, and OTLP forbids sending them again: %s", got.rejected, len(sent), cmp.Or(got.message, "it gave no reason")))
	case got.message != "" && got.message != s.noted:
		s.noted = got.message
		s.Note("the collector warns: " + got.message)
	}
}

func (s *sender) advance(cursor ledger.Cursor) error {
	s.cursor = cursor
	return s.progress.save(cursor)
}
