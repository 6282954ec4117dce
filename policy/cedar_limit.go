package policy

import (
	"fmt"
	"strings"
)

// Cedar's parser and evaluator recurse on brackets and operators with no limit
// of their own, and an overflow of the stack cannot be caught.
const (
	maxCedarBrackets  = 100
	maxCedarOperators = 20_000
)

// checkCedarSize refuses a file in which one policy is too deep or too long.
func checkCedarSize(text string) error {
	line, depth, operators := 1, 0, 0
	inString, inComment := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			line, inComment = line+1, false
		case inComment:
		case inString && c == '\\':
			i++
		case inString || c == '"':
			inString = inString != (c == '"')
		case strings.HasPrefix(text[i:], "//"):
			inComment = true
		case strings.HasPrefix(text[i:], "/*"):
			comment, _, _ := strings.Cut(text[i+2:], "*/")
			line, i = line+strings.Count(comment, "\n"), i+len(comment)+3
		case c == '(' || c == '[' || c == '{':
			depth, operators = depth+1, operators+1
		case c == ')' || c == ']' || c == '}':
			depth = max(depth-1, 0)
		case c == ';':
			operators = 0
		case strings.HasPrefix(text[i:], "&&") || strings.HasPrefix(text[i:], "||"):
			operators, i = operators+1, i+1
		case strings.IndexByte("!-+*.", c) >= 0 || strings.HasPrefix(text[i:], "if"):
			operators++
		}
		if depth > maxCedarBrackets {
			return fmt.Errorf("line %d: brackets are nested over %d deep", line, maxCedarBrackets)
		}
		if operators > maxCedarOperators {
			return fmt.Errorf("line %d: one policy has over %d operators", line, maxCedarOperators)
		}
	}
	return nil
}
