// Package report writes a stretch of the timeline as one HTML page, which asks
// nothing of the network and reads well without its script.
//
// The page opens with totals that are known only at the end. So each call is
// rendered into a temporary file as it is read, and only its place there is kept.
package report

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

//go:embed page.html page.css page.js
var assets embed.FS

// A Report is a page that is ready to be written. It must be closed.
type Report struct {
	Overview

	ctx       context.Context
	project   *project.Project
	log       *history.Log
	mask      *history.Mask
	templates *template.Template

	spool    *os.File
	spooling *bufio.Writer
	spooled  int64
	budget   budget

	sections []*section
	byPrompt map[ledger.ID]*section
	reads    []row // a run of plain reads in the last section used, which wait to be folded
	readsIn  *section
}

// Make reads the entries in a range, or all of them if it is zero.
func Make(ctx context.Context, p *project.Project, span history.Range, version string) (*Report, error) {
	mask, err := history.NewMask(p, true)
	if err != nil {
		return nil, fmt.Errorf("cannot make the report: %w", err)
	}
	r := &Report{ctx: ctx, project: p, mask: mask, byPrompt: map[ledger.ID]*section{}}
	r.Overview = newOverview(r.words(filepath.Base(p.Root), 100), version, time.Now())
	r.log, err = history.OpenLog(p.Chain(), history.Filter{Range: span})
	if err != nil {
		return nil, err
	}
	r.templates, err = template.New("").Funcs(functions()).ParseFS(assets, "page.html")
	if err != nil {
		return nil, err
	}
	r.spool, err = os.CreateTemp("", "grit-report-")
	if err != nil {
		return nil, err
	}
	r.spooling = bufio.NewWriter(r.spool)
	err = os.Remove(r.spool.Name()) // it lives on until it is closed, and a kill leaves nothing behind
	if err == nil {
		err = r.read()
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.Chain = checkChain(p)
	return r, nil
}

// Close frees the temporary file.
func (r *Report) Close() error { return r.spool.Close() }

func (r *Report) read() error {
	// The first pass only counts, so that early calls do not take the room of late ones.
	for e, err := range r.log.Entries() {
		if err != nil {
			break
		}
		r.budget.expect(e)
	}
	for e, err := range r.log.Entries() {
		if err != nil { // a damaged chain is just when a report is wanted
			r.LeftOut.Unreadable = r.words(err.Error(), 300)
			break
		}
		if err := r.add(e); err != nil {
			return err
		}
	}
	return errors.Join(r.foldReads(), r.spooling.Flush())
}

func (r *Report) add(e history.Entry) error {
	r.count(e)
	room, shown := r.budget.next(e)
	if e.Kind == ledger.KindPrompt {
		if shown {
			r.promptSection(e)
		} else {
			r.LeftOut.Entries++
		}
		return nil
	}
	// Even a call that is left out counts in the totals.
	w := r.rowOf(e, room)
	r.countRow(e, w, shown)
	if !shown {
		return nil
	}
	s := r.sectionOf(e)
	s.count(e, w)
	if s != r.readsIn || !history.IsPlainRead(e.Call) || len(r.reads) == 200 {
		if err := r.foldReads(); err != nil {
			return err
		}
	}
	if history.IsPlainRead(e.Call) {
		r.reads, r.readsIn = append(r.reads, w), s
		return nil
	}
	return r.render(s, []row{w})
}

func (r *Report) foldReads() error {
	reads := r.reads
	if len(reads) == 0 {
		return nil
	}
	r.reads = nil
	return r.render(r.readsIn, reads)
}

// render adds one row to a section, or a run of reads.
func (r *Report) render(s *section, rows []row) error {
	var part bytes.Buffer
	if err := r.templates.ExecuteTemplate(&part, "rows", rows); err != nil {
		return err
	}
	size, err := part.WriteTo(r.spooling)
	s.extend(r.spooled, size)
	r.spooled += size
	r.budget.used += size
	return err
}

// A page is what the opening and the end of the page need.
type page struct {
	*Overview
	Style          template.CSS
	Script         template.JS
	SecurityPolicy string
}

// Write writes the page.
func (r *Report) Write(w io.Writer) error {
	style, err := assets.ReadFile("page.css")
	if err != nil {
		return err
	}
	script, err := assets.ReadFile("page.js")
	if err != nil {
		return err
	}
	// Were any text ever to escape its quoting, the browser would still run and fetch nothing.
	policy := fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'; img-src data:; base-uri 'none'; form-action 'none'", hashOf(style), hashOf(script))
	whole := page{&r.Overview, template.CSS(style), template.JS(script), policy}

	out := bufio.NewWriter(w)
	if err := r.templates.ExecuteTemplate(out, "start", whole); err != nil {
		return err
	}
	for _, s := range r.sections {
		// Folded, a long day's prompts are their own table of contents.
		s.Open = r.Calls <= 100 || len(r.sections) == 1
		if err := r.writeSection(out, s); err != nil {
			return err
		}
	}
	if err := r.templates.ExecuteTemplate(out, "end", whole); err != nil {
		return err
	}
	return out.Flush()
}

func (r *Report) writeSection(out io.Writer, s *section) error {
	if err := r.templates.ExecuteTemplate(out, "section", s); err != nil {
		return err
	}
	for _, p := range s.parts {
		if _, err := io.CopyN(out, io.NewSectionReader(r.spool, p.offset, p.size), p.size); err != nil {
			return err
		}
	}
	return r.templates.ExecuteTemplate(out, "section end", s)
}

func hashOf(source []byte) string {
	sum := sha256.Sum256(source)
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
