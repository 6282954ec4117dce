package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxRounds is how many of a loop's items are followed one by one.
const maxRounds = 64

// A result is what a statement leaves for those around it.
type result struct {
	out value

	// If the statement tests for files, these are the ones that are missing
	// when it succeeds, and when it fails.
	absentIfTrue, absentIfFalse []string
}

func (res result) negated() result {
	return result{res.out, res.absentIfFalse, res.absentIfTrue}
}

// statement follows one statement, whose standard input is in.
func (r *reader) statement(s *scope, stmt *syntax.Stmt, in value) result {
	if !r.enter() {
		return result{out: unknownValue()}
	}
	defer r.leave()
	if stmt.Background {
		s = r.subshell(s)
	}
	in, outputs := r.redirect(s, stmt.Redirs, in)
	// The files are opened first, so a cd in the command does not move them.
	before := scope{dir: s.dir, remote: s.remote, absent: s.absent}
	res := r.command(s, stmt.Cmd, in)
	res.out = r.send(&before, outputs, res.out)
	if stmt.Negated {
		return res.negated()
	}
	return res
}

// statements follows a list. Its tests are those of the last statement.
func (r *reader) statements(s *scope, list []*syntax.Stmt, in value) result {
	var last result
	var outs []value
	for _, stmt := range list {
		last = r.statement(s, stmt, in)
		outs = append(outs, last.out)
	}
	last.out = r.join(outs, "")
	return last
}

// script follows the text that a shell or eval is given.
func (r *reader) script(s *scope, code, in value) value {
	if strings.HasPrefix(strings.TrimSpace(code.text), unknown) {
		r.execute(code)
	}
	if !code.known() {
		r.mayWrite()
	}
	var outs []value
	r.parse(code.text, func(stmt *syntax.Stmt) { outs = append(outs, r.statement(s, stmt, in).out) })
	return r.join(outs, "")
}

// execute notes that a value is run as a program.
func (r *reader) execute(code value) {
	r.mayWrite()
	for _, download := range code.downloads {
		r.facts.Commands[download].Executed = true
	}
}

func (r *reader) command(s *scope, command syntax.Command, in value) result {
	switch c := command.(type) {
	case nil:
		// As in $(<file), a redirection alone passes its input on.
		return result{out: in}
	case *syntax.CallExpr:
		return r.simple(s, c, in)
	case *syntax.BinaryCmd:
		if isPipe(c.Op) {
			return r.pipeline(s, c, in)
		}
		return r.andOr(s, c, in)
	case *syntax.Block:
		return r.statements(s, c.Stmts, in)
	case *syntax.Subshell:
		return r.statements(r.subshell(s), c.Stmts, in)
	case *syntax.IfClause:
		return result{out: r.ifClause(s, c, in)}
	case *syntax.CaseClause:
		return result{out: r.caseClause(s, c, in)}
	case *syntax.ForClause:
		return result{out: r.forClause(s, c, in)}
	case *syntax.WhileClause:
		return r.statements(s, slices.Concat(c.Cond, c.Do), in)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return r.statement(s, c.Stmt, in)
		}
	case *syntax.CoprocClause:
		r.mayWrite()
		r.statement(r.subshell(s), c.Stmt, unknownValue())
	case *syntax.FuncDecl:
		// A client's shell may keep the function for its later commands.
		r.mayWrite()
		if c.Name != nil {
			r.functions[c.Name.Value] = c.Body
		}
	case *syntax.DeclClause:
		r.declare(s, c)
	case *syntax.TestClause:
		return r.testClause(s, c.X)
	case *syntax.ArithmCmd, *syntax.LetClause:
		r.substitutions(s, c)
	default:
		r.mayWrite()
	}
	return result{}
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// chain lists the operators of a pipeline, or of an && and || list, from the
// left. The tree is as deep as the chain is long, so this does not recurse.
func chain(last *syntax.BinaryCmd) []*syntax.BinaryCmd {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		link, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(link.Op) != isPipe(last.Op) || left.Negated || len(left.Redirs) > 0 {
			slices.Reverse(links)
			return links
		}
		links = append(links, link)
	}
}

func (r *reader) pipeline(s *scope, last *syntax.BinaryCmd, in value) result {
	links := chain(last)
	out := r.statement(r.subshell(s), links[0].X, in).out
	for _, link := range links {
		if r.left < 0 {
			break
		}
		out = r.statement(r.subshell(s), link.Y, out).out
	}
	return result{out: out}
}

// andOr takes each command before && to succeed, as its author expects.
func (r *reader) andOr(s *scope, last *syntax.BinaryCmd, in value) result {
	links := chain(last)
	res := r.statement(s, links[0].X, in)
	outs := []value{res.out}
	for _, link := range links {
		if !r.spend(nodeCost * (len(res.absentIfTrue) + len(res.absentIfFalse))) {
			break
		}
		if link.Op == syntax.OrStmt {
			next := r.branch(s, []*syntax.Stmt{link.Y}, res.absentIfFalse, in)
			res.absentIfFalse = slices.Concat(res.absentIfFalse, next.absentIfFalse)
			outs = append(outs, next.out)
			continue
		}
		before := s.absent
		s.absent = slices.Concat(before, res.absentIfTrue)
		next := r.statement(s, link.Y, in)
		s.absent = before
		res.absentIfTrue = slices.Concat(res.absentIfTrue, next.absentIfTrue)
		res.absentIfFalse = slices.Concat(res.absentIfFalse, next.absentIfFalse)
		outs = append(outs, next.out)
	}
	res.out = r.join(outs, "")
	return res
}

// branch follows statements that may not run, and that run only if the paths
// in absent are missing.
func (r *reader) branch(s *scope, list []*syntax.Stmt, absent []string, in value) result {
	inner := r.subshell(s)
	inner.absent = slices.Concat(s.absent, absent)
	res := r.statements(inner, list, in)
	s.forget(inner)
	return res
}

func (r *reader) ifClause(s *scope, clause *syntax.IfClause, in value) value {
	var outs []value
	var absent []string
	for ; clause != nil && r.spend(nodeCost*(1+len(absent))); clause = clause.Else {
		test := r.statements(s, clause.Cond, in)
		then := r.branch(s, clause.Then, slices.Concat(absent, test.absentIfTrue), in)
		absent = append(absent, test.absentIfFalse...)
		outs = append(outs, test.out, then.out)
	}
	return r.join(outs, "")
}

func (r *reader) caseClause(s *scope, clause *syntax.CaseClause, in value) value {
	r.substitutions(s, clause.Word)
	var outs []value
	for _, item := range clause.Items {
		if !r.spend(nodeCost) {
			break
		}
		for _, pattern := range item.Patterns {
			r.substitutions(s, pattern)
		}
		outs = append(outs, r.branch(s, item.Stmts, nil, in).out)
	}
	return r.join(outs, "")
}

func (r *reader) forClause(s *scope, clause *syntax.ForClause, in value) value {
	loop, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		r.substitutions(s, clause.Loop)
		return r.statements(s, clause.Do, in).out
	}
	items := s.arguments
	if loop.InPos.IsValid() {
		items = r.fields(s, loop.Items)
	}
	// One more round, with an unknown item, stands for all the rest.
	if len(items) == 0 || len(items) > maxRounds {
		items = append(slices.Clip(items[:min(len(items), maxRounds)]), unknownValue())
	}
	var outs []value
	for _, item := range items {
		if !r.spend(nodeCost) {
			break
		}
		r.set(s, loop.Name.Value, item)
		outs = append(outs, r.statements(s, clause.Do, in).out)
	}
	return r.join(outs, "")
}

// testClause follows [[ ... ]].
func (r *reader) testClause(s *scope, test syntax.TestExpr) result {
	unary, ok := test.(*syntax.UnaryTest)
	if !ok {
		r.substitutions(s, test)
		return result{}
	}
	if unary.Op == syntax.TsNot {
		return r.testClause(s, unary.X).negated()
	}
	word, ok := unary.X.(*syntax.Word)
	if !ok {
		r.substitutions(s, test)
		return result{}
	}
	return s.tested(unary.Op.String(), r.word(s, word))
}

// tested is the result of a test with one operand, such as -f FILE.
func (s *scope) tested(operator string, operand value) result {
	path := s.abs(operand.text)
	if path == "" || !oneOf(operator, "-e -f -s -d -r -L") {
		return result{}
	}
	return result{absentIfFalse: []string{path}}
}
