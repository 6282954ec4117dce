package shell

import (
	"slices"
	"strings"
)

// maxStatements is how many kinds of statement are kept for one command.
const maxStatements = 32

// database notes the statements that a database server's client is given, in
// its options or its input. SQLite is not here: its data is a file.
func (c call) database() {
	var valued string
	switch c.name {
	case "psql":
		valued = "-c --command"
	case "mysql", "mariadb", "cockroach", "cqlsh":
		valued = "-e --execute"
	case "clickhouse-client", "sqlcmd":
		valued = "-q -Q --query"
	case "mongo", "mongosh":
		valued = "--eval"
	default:
		return
	}
	var kinds []string
	for _, script := range append(parseArguments(c.args, valued).values(valued), c.in) {
		if !c.spend(len(script.text)) {
			return
		}
		for statement := range strings.SplitSeq(withoutData(script.text), ";") {
			kind := statementKind(statement)
			if kind != "" && len(kinds) < maxStatements && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	c.facts.Commands[c.index].Statements = kinds
}

// withoutData drops quoted strings, comments, and psql's backslash commands.
func withoutData(script string) string {
	var code strings.Builder
	for script != "" {
		switch {
		case script[0] == '\'':
			_, script, _ = strings.Cut(script[1:], "'")
		case script[0] == '\\' || strings.HasPrefix(script, "--"):
			_, script, _ = strings.Cut(script, "\n")
			code.WriteByte(' ')
		default:
			code.WriteByte(script[0])
			script = script[1:]
		}
	}
	return code.String()
}

// statementKind returns the keywords that start a statement, such as "drop
// table". MongoDB's calls get the names of their like in SQL.
func statementKind(statement string) string {
	switch {
	case strings.Contains(statement, ".dropDatabase("):
		return "drop database"
	case strings.Contains(statement, ".drop("):
		return "drop table"
	}
	var words []string
	for word := range strings.FieldsSeq(statement) {
		words = append(words, shown(strings.ToLower(word)))
		if len(words) == 2 {
			break
		}
	}
	return strings.Join(words, " ")
}
