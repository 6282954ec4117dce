package shell

import (
	"path/filepath"
	"slices"
	"strings"
)

// filter follows a program that passes on the content of files, or of its
// input. It reports false for any other.
func (c call) filter() (value, bool) {
	switch c.name {
	case "cat", "tac":
		return c.input(parseArguments(c.args, "").operands), true
	case "head", "tail":
		return someLines(c.input(parseArguments(c.args, "-n -c -s --lines --bytes").operands)), true
	case "nl", "od", "hexdump", "strings", "rev", "paste", "column", "fold", "fmt", "expand", "comm", "join", "zcat":
		return c.input(parseArguments(c.args, formatterOptions(c.name)).operands).with(unknown), true
	case "less", "more", "bat", "batcat":
		c.mayWrite()
		return c.input(parseArguments(c.args, "-l -r").operands), true
	case "tr", "envsubst":
		return c.in.with(unknown), true
	case "base64", "base32":
		return c.converter(parseArguments(c.args, "-w -o --wrap --output")).with(unknown), true
	case "sort":
		return c.sort(), true
	case "uniq":
		return c.inputAndOutput("-f -s -w"), true
	case "xxd":
		return c.inputAndOutput("-c -g -l -o -s -n").with(unknown), true
	case "tee":
		return c.tee(), true
	case "cut":
		return c.cut(), true
	case "diff":
		return c.diff(), true
	case "jq", "yq":
		return c.query(), true
	case "grep", "egrep", "fgrep", "rg", "ag":
		return c.grep(), true
	case "sed", "gsed":
		return c.sed(), true
	case "awk", "gawk", "mawk":
		return c.awk(), true
	}
	return value{}, false
}

// formatterOptions returns the options that take a value, for a program that
// lays text out anew. A letter that takes one in column may take none in paste.
func formatterOptions(program string) string {
	switch program {
	case "nl":
		return "-b -d -f -h -i -l -n -s -v -w"
	case "od":
		return "-A -j -N -t"
	case "hexdump":
		return "-e -f -n -s"
	case "strings":
		return "-e -n -s -t"
	case "paste":
		return "-d"
	case "column":
		return "-c -N -o -s"
	case "fold":
		return "-w"
	case "fmt":
		return "-g -w"
	case "expand":
		return "-t"
	case "join":
		return "-1 -2 -a -e -j -o -t -v"
	}
	return ""
}

// input returns the content of the named files, or with none the call's input.
func (c call) input(files []value) value {
	if len(files) == 0 {
		return c.in
	}
	var contents []value
	for _, file := range files {
		if oneOf(file.text, "- /dev/stdin") {
			contents = append(contents, c.in)
		} else {
			contents = append(contents, c.content(c.scope, file))
		}
	}
	return c.join(contents, "")
}

// someLines is the output of a program that picks lines. Paths that find found
// stay, since any one of them stands for all. Other text becomes unknown.
func someLines(v value) value {
	if v.known() {
		return v.with(unknown)
	}
	return v
}

// namesOnly is the output of a program that keeps what comes before "=". Of an
// environment file that is the names, which are no secret.
func namesOnly(v value) value {
	v.files = slices.DeleteFunc(slices.Clone(v.files), func(file string) bool {
		name := filepath.Base(file)
		return strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env")
	})
	return v.with(unknown)
}

// converter follows a program that prints its files, unless it has -o FILE.
func (c call) converter(a arguments) value {
	c.checkHiddenOptions()
	if a.has("-o --output") {
		c.write(a.last("-o --output"))
		return value{}
	}
	return c.input(a.operands)
}

func (c call) sort() value {
	a := parseArguments(c.args, "-k -t -o -S -T --key --field-separator --output")
	// GNU's programs take any unique start of a long option.
	if slices.ContainsFunc(a.options, func(o option) bool { return strings.HasPrefix(o.name, "--o") || strings.HasPrefix(o.name, "--co") }) {
		c.mayWrite()
	}
	return c.converter(a)
}

// inputAndOutput follows a program whose second operand is its output.
func (c call) inputAndOutput(valued string) value {
	c.checkHiddenOptions()
	a := parseArguments(c.args, valued)
	if slices.ContainsFunc(a.operands, func(word value) bool { return !word.known() }) {
		c.mayWrite()
	}
	if len(a.operands) > 1 && a.operand(1) != "-" {
		c.write(a.operands[1])
		return value{}
	}
	return c.input(a.operands)
}

func (c call) tee() value {
	a := parseArguments(c.args, "")
	if a.has("-a --append") {
		c.change(a.operands...)
	} else {
		c.write(a.operands...)
	}
	return c.in
}

func (c call) cut() value {
	a := parseArguments(c.args, "-b -c -d -f --delimiter --fields --characters --bytes")
	in := c.input(a.operands)
	if a.last("-d --delimiter").text == "=" && a.last("-f --fields").text == "1" && !a.has("--complement") {
		return namesOnly(in)
	}
	return in.with(unknown)
}

func (c call) diff() value {
	a := parseArguments(c.args, "-x -X -I -U -C -W -L --exclude --label")
	if a.has("-q --brief") {
		return unknownValue()
	}
	return c.input(a.operands).with(unknown)
}

// query follows jq and yq.
func (c call) query() value {
	var words []value
	for i := 0; i < len(c.args); i++ {
		if oneOf(c.args[i].text, "--arg --argjson --slurpfile --rawfile") {
			i += 2
		} else {
			words = append(words, c.args[i])
		}
	}
	a := parseArguments(words, "--indent -L -o -p")
	if c.name == "yq" {
		c.mayWrite()
	}
	files := a.after(1)
	if oneOf(a.operand(0), "e eval") {
		files = a.after(2)
	}
	if c.name == "yq" && a.has("-i --inplace --in-place") {
		c.edit(files...)
		return value{}
	}
	// What jq picks out of a download is a field, and no longer a script.
	return value{text: unknown, files: c.input(files).files}
}

func (c call) grep() value {
	valued := "-e -f -m -A -B -C -d --regexp --file --max-count --context --after-context --before-context --include --exclude --exclude-dir"
	silent := "-q -c -l --quiet --silent --count --files-with-matches --files-without-match"
	if strings.HasSuffix(c.name, "grep") {
		silent += " -L"
	} else {
		valued += " -g -G -t -T -r -j -M -E --glob --iglob --type --type-not --replace --max-depth --max-columns --ignore --ignore-file --ignore-dir --sort --color"
		silent += " --files --count-matches"
		c.checkHiddenOptions()
	}
	a := parseArguments(c.args, valued)
	if a.has("--pre --hostname-bin --pager") {
		c.mayWrite()
	}
	patterns, files := a.values("-e --regexp"), a.operands
	if !a.has("-e -f --regexp --file") && len(files) > 0 {
		patterns, files = files[:1], files[1:]
	}
	in := c.input(files)
	switch {
	case a.has(silent):
		return unknownValue()
	case a.has("-o --only-matching") && len(patterns) == 1 && matchesOnlyNames(patterns[0].text):
		return namesOnly(in)
	case a.has("-o --only-matching"):
		return in.with(unknown)
	}
	return someLines(in)
}

// matchesOnlyNames reports whether a regular expression, which starts a line or
// ends at an "=", cannot reach the value in a line of the form NAME=value.
func matchesOnlyNames(pattern string) bool {
	name := strings.TrimSuffix(strings.TrimSuffix(pattern, "(?==)"), "=")
	if name == pattern && !strings.HasPrefix(pattern, "^") {
		return false
	}
	// One character that is not "#" is the usual way to pass over comments.
	name = strings.Replace(name, "^[^#][", "^[", 1)
	for name != "" {
		plain, rest, _ := strings.Cut(name, "[^")
		class, rest, negated := strings.Cut(rest, "]")
		if strings.ContainsAny(plain, ".=") || strings.Contains(plain, `\S`) || negated && !strings.Contains(class, "=") {
			return false
		}
		name = rest
	}
	return true
}

func (c call) awk() value {
	c.checkHiddenOptions()
	a := parseLeading(c.args, "-F -v -f -i -e --field-separator --file --include")
	program, files := a.operand(0), a.after(1)
	if a.has("-f -e --file") {
		program, files = unknown, a.operands
	}
	if !a.only("-F -v --field-separator") || awkMayWrite(program) {
		c.mayWrite()
	}
	files = slices.DeleteFunc(slices.Clone(files), func(word value) bool { return strings.Contains(word.text, "=") })
	if a.last("-i --include").text == "inplace" {
		c.edit(files...)
		return value{}
	}
	in := c.input(files)
	if a.last("-F --field-separator").text == "=" && awkPrintsOnlyNames(program) {
		return namesOnly(in)
	}
	return in.with(unknown)
}

// awkMayWrite errs towards true. Output can be redirected only after print or
// printf, so a comparison before the first of those is let pass.
func awkMayWrite(program string) bool {
	_, printing, _ := strings.Cut(program, "print")
	return strings.Contains(printing, ">") || strings.Contains(program, "system") ||
		strings.ContainsAny(strings.ReplaceAll(program, "||", ""), "|@"+unknown)
}

// awkPrintsOnlyNames reports whether a program prints its first field, and of
// any other at most the length.
func awkPrintsOnlyNames(program string) bool {
	_, printing, _ := strings.Cut(program, "print")
	printing = strings.ReplaceAll(printing, "length($2)", "")
	return strings.Contains(printing, "$1") && strings.Count(printing, "$") == strings.Count(printing, "$1")
}
