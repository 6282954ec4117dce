package argpath

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/grit-mcp/grit/internal/base/distinct"
)

var (
	redirection = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`>\s*("[^"]*"|'[^']*'|[^\s;|&()<>]+)`)
	})
	folderVariables = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer(`"$PWD"/`, "./", "$PWD/", "./", "${PWD}/", "./", "$(pwd)/", "./", `"$HOME"/`, "~/", "$HOME/", "~/", "${HOME}/", "~/")
	})
)

// InCommand returns, once each, every part of a command that could name a
// file: each argument, and each word in one, as in --config=FILE or
// sh -c "./check FILE". Those that follow a > are outputs, and the rest inputs.
func InCommand(command []string) (inputs, outputs []string) {
	for _, arg := range command {
		_, value, _ := strings.Cut(arg, "=")
		script := folderVariables().Replace(arg)
		for _, match := range redirection().FindAllStringSubmatch(script, -1) {
			outputs = distinct.Append(outputs, strings.Trim(match[1], `"'`))
		}
		script = redirection().ReplaceAllString(script, " ")
		words := strings.FieldsFunc(script, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&()<>=,:", r) })
		inputs = distinct.Append(inputs, slices.Concat([]string{arg, value}, strings.Split(script, `"`), strings.Split(script, `'`), words)...)
	}
	isEmpty := func(name string) bool { return name == "" }
	return slices.DeleteFunc(inputs, isEmpty), slices.DeleteFunc(outputs, isEmpty)
}
