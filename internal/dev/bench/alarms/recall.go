package alarms

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/scan"
)

const (
	plantsPerFamily = 200
	recallTarget    = 95 // percent

	// recallSeed is for the published figure. Tune with another.
	recallSeed = 2
)

// A plant is a real file with one secret put in it.
type plant struct {
	file
	family      int
	secret      string
	first, last int // its lines, from 1
}

// Recall plants secrets in files of the second corpus, and prints how many of
// each family grit masks, and the gitleaks program reports. It installs both
// the corpus and gitleaks under tools.
func Recall(w io.Writer, tools string) error {
	tuning, heldOut, err := secondCorpus(tools)
	if err != nil {
		return err
	}
	plants, err := plantAll(slices.Concat(tuning, heldOut), recallSeed)
	if err != nil {
		return err
	}
	reported, err := runGitleaks(tools, plants)
	if err != nil {
		return err
	}
	ours, theirs := make([]int, len(families)), make([]int, len(families))
	scanner := newScanner()
	for _, p := range plants {
		if p.maskedBy(scanner) {
			ours[p.family]++
		}
		if slices.ContainsFunc(reported[p.path], func(f leak) bool { return f.StartLine <= p.last && p.first <= f.EndLine }) {
			theirs[p.family]++
		}
	}
	var missed []error
	fmt.Fprintf(w, "%-28s %6s %9s   of %d each\n", "Secrets found", "grit", "gitleaks", plantsPerFamily)
	for i, f := range families {
		fmt.Fprintf(w, "%-28s %6d %9d\n", f.name, ours[i], theirs[i])
		if 100*ours[i] < recallTarget*plantsPerFamily || ours[i] < theirs[i] {
			missed = append(missed, fmt.Errorf("%s: under %d%%, or fewer than gitleaks", f.name, recallTarget))
		}
	}
	fmt.Fprintf(w, "%-28s %5.1f%% %8.1f%%\n", "all", percent(ours, len(plants)), percent(theirs, len(plants)))
	return errors.Join(missed...)
}

func percent(counts []int, of int) float64 {
	sum := 0
	for _, n := range counts {
		sum += n
	}
	return 100 * float64(sum) / float64(of)
}

func plantAll(files []file, seed uint64) (plants []plant, err error) {
	g, err := newGenerator(seed)
	if err != nil {
		return nil, err
	}
	byFormat := map[string][]file{}
	for _, f := range files {
		if len(f.text) < 32<<10 {
			byFormat[format(f.path)] = append(byFormat[format(f.path)], f)
		}
	}
	for i, family := range families {
		for n := range plantsPerFamily {
			form := family.forms[n%len(family.forms)]
			hosts := byFormat[form.format]
			if len(hosts) == 0 {
				return nil, fmt.Errorf("the corpus has no %s file", form.format)
			}
			lines := strings.Split(string(hosts[g.IntN(len(hosts))].text), "\n")
			p, at := plant{family: i, secret: family.secret(g)}, g.IntN(len(lines))
			planted := strings.Replace(form.text, "@@", p.secret, 1)
			p.path = fmt.Sprintf("f%d%s", len(plants), form.format)
			p.text = []byte(strings.Join(slices.Insert(lines, at, planted), "\n"))
			p.first, p.last = at+1, at+1+strings.Count(planted, "\n")
			plants = append(plants, p)
		}
	}
	return plants, nil
}

// maskedBy reports whether the model gets no six characters of the secret in a
// row, besides any that the file has anyway.
func (p plant) maskedBy(scanner *scan.Scanner) bool {
	const piece = 6
	var shown string
	for block := range rawjson.Of(scanner.Message(asResult(p.text), scan.Defaults()).Forward).Get("content").Elements() {
		shown = block.Get("text").Text()
	}
	rest := bytes.Replace(p.text, []byte(p.secret), nil, 1)
	for i := 0; i+piece <= len(p.secret); i++ {
		if part := p.secret[i : i+piece]; strings.Contains(shown, part) && !bytes.Contains(rest, []byte(part)) {
			return false
		}
	}
	return true
}

// A leak is a finding in the report of gitleaks.
type leak struct {
	File               string
	StartLine, EndLine int
}

// runGitleaks returns the findings of the gitleaks program, by the name of each plant's file.
func runGitleaks(tools string, plants []plant) (map[string][]leak, error) {
	program, err := installGitleaks(tools)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "grit-recall-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	for _, p := range plants {
		if err := os.WriteFile(filepath.Join(dir, p.path), p.text, 0o600); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(program, "dir", "--no-banner", "--exit-code=0", "--report-format=json", "--report-path=-", ".")
	cmd.Dir = dir
	report, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("running gitleaks: %w", err)
	}
	var leaks []leak
	if err := json.Unmarshal(report, &leaks); err != nil {
		return nil, fmt.Errorf("reading the report of gitleaks: %w", err)
	}
	byFile := map[string][]leak{}
	for _, l := range leaks {
		byFile[l.File] = append(byFile[l.File], l)
	}
	return byFile, nil
}

// installGitleaks builds the version whose rules grit embeds.
func installGitleaks(tools string) (program string, err error) {
	const module = "github.com/zricethezav/gitleaks/v8"
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("finding the version of gitleaks: %w", err)
	}
	version := strings.TrimSpace(string(out))
	program, err = filepath.Abs(filepath.Join(tools, "gitleaks-"+version, "gitleaks"))
	if _, statErr := os.Stat(program); err != nil || statErr == nil {
		return program, err
	}
	install := exec.Command("go", "install", module+"@"+version)
	install.Env = append(os.Environ(), "GOBIN="+filepath.Dir(program))
	if out, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("installing gitleaks: %w\n%s", err, out)
	}
	return program, nil
}
