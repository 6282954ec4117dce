package wrap

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/ledger"
)

// byPaths runs the path step on as much of the call as the record has.
func (p *replay) byPaths(check func() error) error {
	if p.facts.Partial {
		p.doubtf("the record has only some of its paths")
	}
	// A client's own tool has its paths from its hook, and not from its arguments.
	if !p.noArguments || p.gate.builtin {
		return check()
	}
	return nil
}

// belowProject returns a path without the project or the home folder, whose own names may be masked in every record alike.
func (p *replay) belowProject(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, p.facts.Root), p.facts.Home)
}

func (p *replay) checkPath(rules *contain.Rules, q contain.Request) (contain.Result, *contain.Denial) {
	fact, found := p.pathFact(q)
	if !found {
		return p.checkByName(rules, q)
	}
	res := contain.Result{Paths: fact.Resolved, Aliases: fact.Aliases, Below: fact.Below}
	if q.Rewrite && !filepath.IsAbs(q.Path) || fact.Rewrite && fact.Given == q.Path {
		res.Forward = cmp.Or(fact.Sent, firstOf(fact.Resolved))
	}
	if fact.Unresolved != "" && len(fact.Below) == 0 {
		return res, &contain.Denial{Rule: "path resolution", Reason: fact.Unresolved, Own: true, Kind: contain.Unresolved}
	}
	write := q.Access == contain.Write
	switch {
	case write && !fact.Write:
		p.doubtf("the record does not say whether %s was a folder", q.Path)
	case write && (fact.MoreBelow || fact.Unresolved != ""):
		p.doubtf("the record lists only some of the files in %s", q.Path)
	case slices.ContainsFunc(slices.Concat(fact.Resolved, fact.Below), func(path string) bool { return !isWhole(p.belowProject(path)) }):
		p.doubtf("the record has one of its paths only masked")
	}
	return res, rules.CheckAgain(q, res)
}

func firstOf(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return paths[0]
}

// pathFact finds the fact that answers q. One that was learnt for another access,
// or another way of sending the path, will do only if the path has a single reading.
func (p *replay) pathFact(q contain.Request) (fact pathFact, found bool) {
	for _, f := range p.facts.Paths {
		from := f.From
		if from == nil {
			from = []string{cmp.Or(p.facts.Dir, p.facts.Root)}
		}
		switch {
		case f.Sent != q.Path && (f.Given != q.Path || !filepath.IsAbs(q.Path) && !slices.Equal(from, q.Bases)):
		case f.Write == (q.Access == contain.Write) && (f.Rewrite == q.Rewrite || f.Sent == q.Path):
			return f, true
		case len(f.Resolved) == 1 && isPlain(q.Path) && (!found || f.Write):
			fact, found = f, true
		}
	}
	return fact, found
}

// isPlain reports whether every server reads a path in the same way.
func isPlain(path string) bool {
	return path != "" && path == strings.TrimSpace(path) && !strings.ContainsAny(path, `"'\~$:`) && !slices.Contains(strings.Split(path, "/"), "..")
}

// checkByName judges a path that the record does not have resolved. A rule that covers its name covers it wherever it led.
func (p *replay) checkByName(rules *contain.Rules, q contain.Request) (contain.Result, *contain.Denial) {
	path := pathglob.Abs(strings.TrimPrefix(q.Path, "file://"), firstOf(q.Bases), p.facts.Home)
	res := contain.Result{Paths: []string{path}}
	if q.Rewrite && !filepath.IsAbs(q.Path) {
		res.Forward = path
	}
	if !isWhole(p.belowProject(path)) {
		p.doubtf("the record has one of its paths only masked or cut")
		return res, nil
	}
	denial := rules.CheckAgain(q, res)
	if !pathglob.Under(path, p.facts.Root) && !p.hasFacts && p.call.Step != "path" {
		p.doubtf("the record does not say whether %s was in its project", path)
		return res, nil
	}
	if p.hasFacts || p.mayHaveLedElsewhere(q, path) {
		p.doubtf("the record does not say where %s led", q.Path)
	}
	return res, denial
}

// mayHaveLedElsewhere looks, for a record with no facts, for a sign that a path was a link or a folder.
func (p *replay) mayHaveLedElsewhere(q contain.Request, path string) bool {
	if p.call.Step == "path" || !isPlain(strings.TrimPrefix(q.Path, "file://")) || pathglob.Real(path) != path {
		return true
	}
	if q.Access != contain.Write {
		return false
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is no folder, or is gone
	return len(entries) > 0 || slices.ContainsFunc(p.call.Changes, func(c ledger.Change) bool {
		return strings.HasPrefix(pathglob.Abs(c.Path, p.facts.Root, p.facts.Home), path+"/")
	})
}
