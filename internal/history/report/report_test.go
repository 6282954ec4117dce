package report_test

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/recorder"
	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

var given = flag.String("page", "", "take pictures of the report in this `file`")

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

const hostile = `</pre></code></title><script>document.title="run"</script><img src=x.png onerror=alert(1)>"'` + "\u202e\x1b[2J"

// story records two prompts, of which one is undone, with markup wherever someone else's text can be.
func story(t *testing.T) (p *testkit.Project, secret string) {
	p = testkit.NewProject(t, "")
	secret = rand.Text()
	r := recorder.Open(p.Dir, p.Home)
	put := func(name, content string) func() { return func() { p.Write(name, content) } }
	p.Write("src/main.go", "package main\n\nfunc main() {}\n")

	first := r.Prompt("one", "Add a greeting "+secret)
	for _, name := range []string{"a", "b", "c"} {
		first.Read(name)
	}
	first.Write("src/main.go", put("src/main.go", "package main\n\nfunc main() { hello() }\n"))
	first.Call(recorder.Call{Decision: ledger.Record{Tool: "read", Summary: ".env", Decision: ledger.DecisionDenied, Step: "path", Reason: hostile, Rule: hostile}})
	first.Call(recorder.Call{Decision: ledger.Record{Tool: "shell", Summary: "git push -f", Decision: ledger.DecisionHeld, Step: "approval"}})
	said := ledger.Cut([]byte(`{"content":[{"type":"text","text":` + testkit.Quote(secret+"\n"+hostile+strings.Repeat("wide\n", 900)) + `}]}`))
	first.Call(recorder.Call{
		Decision: ledger.Record{Server: hostile, Tool: "t", Summary: hostile, Arguments: said},
		Result:   ledger.Record{Result: said, Findings: []ledger.Finding{{Kind: "injection", Rule: hostile}}},
		Work:     put(hostile, hostile+"\ntoken "+secret+"\n"+strings.Repeat("w", 400)),
	})
	r.Prompt("one", hostile).Shell("rm -rf src", func() { os.RemoveAll(p.Path("src")) })
	p.Must(r.Close())
	p.Grit("undo")
	set := p.Command("grit", "vault", "set", "s")
	set.Stdin = strings.NewReader(secret)
	p.Must(set.Run())
	return p, secret
}

func wantText(t *testing.T, page string, patterns ...string) {
	t.Helper()
	text := regexp.MustCompile(`(<[^>]*>|\s)+`).ReplaceAllString(page, " ")
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("the page lacks %#q", pattern)
		}
	}
}

func TestContent(t *testing.T) {
	t.Parallel()
	p, secret := story(t)
	page := p.Grit("report", "-o", "-")
	wantText(t, page, "2 prompts to claude · 8 calls", `Files changed 2 Lines changed \+4 −4 Denied 1 Held 1 Calls undone 1 The chain verifies`,
		`Add a greeting \[grit:redacted.* 3 reads .*-func main\(\) \{\} \+func main\(\) \{ hello\(\) \}.*rm -rf src undone by`, `wide wide \w* ?… \(5,\d+ bytes in all\)`)
	for _, unwanted := range []string{secret, "\u202e", "\x1b", p.Dir, "Left out"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	wantText(t, p.Grit("report", "1", "-o", "-"), "1 prompt to claude · 7 calls")
	wantText(t, p.Grit("report", "--since", "2999-01-01", "-o", "-"), "There is no call in this range")

	p.Must(os.RemoveAll(p.Path(".grit/snapshots")))
	const segment = ".grit/audit/000001.jsonl"
	p.Write(segment, strings.Replace(p.Read(segment), `"held"`, `"denied"`, 1))
	wantText(t, p.Grit("report", "-o", "-"), "The chain does not verify", "the diffs of 4 calls whose snapshots are pruned", "src/main.go modified")
	if _, stderr, status := p.Try("report"); status != 2 {
		t.Errorf("with no file to write: status %d, %s", status, stderr)
	}
}

func TestSizeIsBounded(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	r := recorder.Open(p.Dir, p.Home)
	prompt := r.Prompt("one", "work")
	prompt.Write("long", func() { p.Write("long", strings.Repeat("line\n", 1000)) })
	for range 16_000 {
		prompt.Call(recorder.Call{Decision: ledger.Record{Tool: "shell", Summary: strings.Repeat("<", 240)}})
	}
	last := prompt.Call(recorder.Call{Decision: ledger.Record{Tool: "shell", Summary: "the last", Decision: ledger.DecisionDenied}})
	p.Must(r.Close())
	page := p.Grit("report", "-o", "-")
	if len(page) >= 20e6 || !strings.Contains(page, fmt.Sprintf(`id="c%d"`, last)) {
		t.Errorf("the page has %d bytes, or lacks the denial at its end", len(page))
	}
	wantText(t, page[:100_000], "16,002 calls", `Left out of this page: [\d,]+ calls or prompts.*; \d+ lines of diffs`)
}

const (
	shownCalls = `[...document.querySelectorAll(".call")].filter(c => c.checkVisibility()).map(c => c.querySelector(".what code").textContent.slice(0, 11))`
	scrolls    = `document.documentElement.scrollWidth > document.documentElement.clientWidth`
)

func (b *browser) choose(id, value string) {
	b.value(fmt.Sprintf(`{ const e = document.getElementById(%q); e.value = %q; e.dispatchEvent(new Event("input", {bubbles: true})) }`, id, value))
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width":%d,"height":%d,"deviceScaleFactor":1,"mobile":false}`, width, height))
}

func (b *browser) scheme(name string) {
	b.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":"`+name+`"}]}`)
}

func TestInABrowser(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	p, _ := story(t)
	path := filepath.Join(p.Out, "report.html")
	p.Grit("report", "-o", path)
	b.open(path)
	b.want(`[document.title, document.scripts.length, document.images.length]`, `["w: what the agent did",1,0]`)
	unfiltered := b.value(shownCalls)

	b.value(`document.getElementById("file").focus()`)
	b.call("Input.insertText", `{"text":"MAIN.go"}`)
	b.want(shownCalls, `["src/main.go","rm -rf src","of prompt 1"]`)
	b.choose("tool", "builtin/shell")
	b.want(shownCalls, `["rm -rf src"]`)
	b.choose("file", "")
	b.choose("outcome", "held")
	b.want(shownCalls, `["git push -f"]`)
	b.want(`document.getElementById("count").value`, `"1 of 9 match"`)
	b.choose("outcome", "")
	b.choose("tool", "builtin/read")
	b.want(shownCalls, `["a","b","c",".env"]`)
	b.choose("tool", "")
	b.want(shownCalls, unfiltered)

	b.value(`document.getElementById("unfold").click()`)
	b.resize(360, 700)
	b.want(scrolls, "false")
	const background = `getComputedStyle(document.body).backgroundColor`
	b.scheme("light")
	light := b.value(background)
	b.scheme("dark")
	b.want(background+" === "+light, "false")

	// With no script the filter is gone, the keyboard unfolds, and print shows each diff.
	b.call("Emulation.setScriptExecutionDisabled", `{"value":true}`)
	b.open(path)
	const added = `document.querySelector(".file pre ins").checkVisibility()`
	b.want(`[document.getElementById("filter").checkVisibility(), `+added+`]`, "[false,false]")
	b.call("Emulation.setEmulatedMedia", `{"media":"print"}`)
	b.want(added, "true")
	b.scheme("light")
	for tabs := 0; tabs < 30 && b.value(`document.activeElement.parentElement.matches(".call")`) != "true"; tabs++ {
		b.press("Tab", "9", "")
	}
	b.press("Enter", "13", "\r")
	b.want(added, "true")

	if len(b.complaints) > 0 || len(b.requests) != 2 {
		t.Errorf("the console has %q, and the requests, which should be the page twice, are %q", b.complaints, b.requests)
	}
}

// TestPictures is for looking at a change to the page: go test -run Pictures -page FILE -pictures FOLDER.
func TestPictures(t *testing.T) {
	if *given == "" {
		t.Skip("no page was given")
	}
	b := newBrowser(t)
	b.resize(1200, 1500)
	b.scheme("light")
	b.open(*given)
	b.screenshot("top")
	b.value(`document.getElementById("timeline").scrollIntoView()`)
	b.screenshot("timeline")
	b.keep("print.pdf", "Page.printToPDF", `{"pageRanges":"1-3"}`)
	b.scheme("dark")
	b.value(`document.getElementById("unfold").click(); document.querySelector(".file").scrollIntoView({block: "center"})`)
	b.screenshot("dark")
	b.scheme("light")
	b.resize(390, 1500)
	b.value(`document.querySelector(".file").scrollIntoView({block: "center"})`)
	b.screenshot("phone-diff")
	b.value(`scrollTo(0, 0)`)
	b.screenshot("phone")
	b.want(scrolls, "false")
}
