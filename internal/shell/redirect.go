package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An output is where a statement sends one of its streams.
type output struct {
	target   value
	appends  bool
	standard bool // the stream is standard output
}

// redirect expands a statement's redirections, and returns its standard input
// and its outputs.
func (r *reader) redirect(s *scope, redirections []*syntax.Redirect, in value) (value, []output) {
	var outputs []output
	for _, to := range redirections {
		if to.Op == syntax.Hdoc || to.Op == syntax.DashHdoc {
			in = r.document(s, to)
			continue
		}
		target := r.target(s, to.Word)
		standard := to.N == nil || to.N.Value == "1"
		switch to.Op {
		case syntax.WordHdoc:
			in = target.with(target.text + "\n")
		case syntax.RdrIn:
			if to.N == nil || to.N.Value == "0" {
				in = r.content(s, target)
			}
		case syntax.DplIn:
		case syntax.DplOut:
			if strings.Trim(target.text, "0123456789-") == "" {
				target.text = "/dev/fd/" + target.text
			}
			outputs = append(outputs, output{target: target, standard: standard})
		case syntax.RdrInOut:
			outputs = append(outputs, output{target: target, appends: true})
		default:
			outputs = append(outputs, output{target, to.Op == syntax.AppOut || to.Op == syntax.AppAll, standard})
		}
	}
	return in, outputs
}

// target expands the word after a redirection's operator.
func (r *reader) target(s *scope, word *syntax.Word) value {
	fields := r.fields(s, []*syntax.Word{word})
	return r.join(fields, " ")
}

// send records the files that a statement's outputs write, and returns what is
// left of its standard output.
func (r *reader) send(s *scope, outputs []output, out value) value {
	for _, o := range outputs {
		c := call{reader: r, scope: s, index: noCommand}
		if o.appends {
			c.change(o.target)
		} else {
			c.write(o.target)
		}
		if !o.standard || oneOf(o.target.text, "/dev/stdout /dev/fd/1") {
			continue
		}
		if oneOf(o.target.text, "/dev/stderr /dev/fd/2 /dev/tty") {
			r.print(out)
		}
		out = value{}
	}
	return out
}

// document returns the text of a here-document.
func (r *reader) document(s *scope, to *syntax.Redirect) value {
	if to.Hdoc == nil {
		return value{}
	}
	delimiter := to.Word.Lit()
	if delimiter == "" || strings.Contains(delimiter, `\`) {
		return value{text: to.Hdoc.Lit()}
	}
	e := expansion{reader: r, scope: s}
	e.quotedParts(to.Hdoc.Parts, "$`\\")
	return r.join(e.finish(), " ")
}
