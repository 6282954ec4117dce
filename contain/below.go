package contain

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

const (
	maxBelow = 250_000 // It bounds the search of a folder that a mutating call names.
	maxNoted = 100     // It bounds Result.Below.
)

// A listing yields what is below a folder, and each error that hides some of it.
type listing = iter.Seq2[string, error]

// search lists a folder from the disk, and notes the start of that in res.
func (res *Result) search(folder string) listing {
	return func(yield func(string, error) bool) {
		seen := 0
		_ = filepath.WalkDir(folder, func(entry string, _ fs.DirEntry, err error) error {
			more := true
			seen++
			switch {
			case seen > maxBelow:
				yield("", fmt.Errorf("it holds over %d files", maxBelow))
				more = false
			case err != nil && !isMissing(err):
				more = yield("", err)
			case entry != folder:
				res.note(entry)
				more = yield(entry, nil)
			}
			if !more {
				return fs.SkipAll
			}
			return nil
		})
	}
}

func (res *Result) note(entry string) {
	if len(res.Below) == maxNoted {
		res.MoreBelow = true
		return
	}
	res.Below = append(res.Below, entry)
}

// recall lists a folder as far as search noted it.
func (res *Result) recall(folder string) listing {
	return func(yield func(string, error) bool) {
		for _, entry := range res.Below {
			if entry != folder && pathglob.Under(entry, folder) && !yield(entry, nil) {
				return
			}
		}
	}
}

// holding turns the denial of what into that of a folder above it.
func holding(what string, d *Denial) *Denial {
	d.Reason = fmt.Sprintf("a folder above %s, %s", what, d.Reason)
	d.Hint = "name the files in it one by one; if the tool only works in this folder, declare the argument as its workdir"
	return d
}

// rootsBelow looks in a folder for the places that the rules name. They need
// not exist yet: a rename could put them there.
func (r *Rules) rootsBelow(folded string) *Denial {
	for _, o := range r.own {
		if pathglob.Under(o.folded, folded) {
			return holding(o.path, ownDenial("one of grit's own files"))
		}
	}
	for _, p := range r.deny {
		if p.IsRoot() && p.StartsIn(folded) {
			return holding(p.Pattern.Glob, &Denial{Rule: p.Rule, Reason: "which is denied", Kind: Denied})
		}
	}
	for _, p := range r.readOnly {
		if p.StartsIn(folded) {
			return holding(p.Pattern.Glob, &Denial{Rule: p.Rule, Reason: "which is read-only", Kind: ReadOnly})
		}
	}
	return nil
}

// below looks for what a mutating call could carry off, or carry in, by naming
// a folder above it. found is the denial so far, which only one about grit's
// own files replaces.
func (r *Rules) below(path, folded string, found *Denial, contents listing) *Denial {
	named := r.rootsBelow(folded)
	if named != nil && named.Own {
		return named
	}
	found = cmp.Or(found, named)
	for entry, err := range contents {
		if err != nil {
			found = cmp.Or(found, &Denial{
				Rule:   resolution,
				Reason: fmt.Sprintf("a folder that grit cannot search for denied files: %v", err),
				Hint:   "name the files in it one by one",
				Kind:   Unresolved,
			})
			continue
		}
		folded, name := pathglob.Fold(entry), strings.TrimPrefix(entry[len(path):], "/")
		if d := r.owned(folded); d != nil {
			return holding(name, d)
		}
		if found != nil {
			continue
		}
		// WorkIn, since a settings folder with no settings in it may move.
		if d := r.restricted(entry, folded, WorkIn); d != nil {
			found = holding(name, d)
		}
	}
	return found
}
