package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// textWidth is what man leaves for text on a terminal of 80 columns.
const textWidth = 70

// polish mends what go-md2man leaves hard to read under man.
func polish(roff string) string {
	// A link to another page's Markdown means nothing once the page is installed.
	roff = regexp.MustCompile(`\n\\\[la\](?:#\S*|[^:\s]*\.md(?:#\S*)?)\\\[ra\]`).ReplaceAllString(roff, "")
	roff = regexp.MustCompile(`(?ms)^\.TS\n.*?^\.TE\n`).ReplaceAllStringFunc(roff, table)

	// Some formatters set these as typographic characters, which a shell rejects.
	ascii := map[string]string{"-": `\-`, "'": `\(aq`, "`": `\(ga`, "~": `\(ti`, "^": `\(ha`}
	special := regexp.MustCompile("\\\\.|[-'`~^]")
	var out strings.Builder
	for line := range strings.Lines(roff) {
		switch {
		case strings.HasPrefix(line, ".TH "):
			line += ".nr HY 0\n.nh\n.ds AD l\n.ad l\n"
		case line == ".EX\n":
			line = ".PP\n.RS 4\n" + line
		case line == ".EE\n":
			line += ".RE\n"
		case line[0] != '.' && line[0] != '\'':
			line = special.ReplaceAllStringFunc(line, func(s string) string { return cmp.Or(ascii[s], s) })
		}
		out.WriteString(line)
	}
	return out.String()
}

// table keeps a table that fits the terminal, and makes a list of one that does
// not: each row's first cell is a heading for the others.
func table(roff string) string {
	lines := strings.Split(strings.NewReplacer("T{\n", "", "\nT}", "", `\\|`, "|").Replace(roff), "\n")
	format, lines := lines[:4], lines[4:len(lines)-2]
	escapes := regexp.MustCompile(`\\f.|\\&`)
	width := func(cell string) int { return utf8.RuneCountInString(escapes.ReplaceAllString(cell, "")) }
	var rows [][]string
	for _, line := range lines {
		rows = append(rows, strings.Split(line, "\t"))
	}
	total := 0
	for i := range rows[0] {
		widest := slices.MaxFunc(rows, func(a, b []string) int { return width(a[i]) - width(b[i]) })
		total += width(widest[i]) + len(" | ")
	}
	if total <= textWidth {
		out := ".PP\n" + strings.Join(format, "\n") + "\n"
		for _, row := range rows {
			out += `\&` + strings.Join(row, "\t\\&") + "\n" // or a cell of _ or = would be a rule
		}
		return out + ".TE\n.sp\n"
	}
	out := ""
	for _, row := range rows[1:] {
		out += ".TP\n\\&" + row[0] + "\n"
		for i, cell := range row[1:] {
			if label := escapes.ReplaceAllString(rows[0][i+1], ""); cell != "" && label != "" && len(row) > 2 {
				cell = `\fI` + label + `:\fP ` + cell
			}
			if cell != "" {
				out += ".br\n" + cell + "\n"
			}
		}
	}
	return out + ".PP\n"
}
