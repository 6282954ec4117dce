// Package commands measures how often the shell rules stop an ordinary command,
// and how often they stop one that they should. No command is run.
package commands

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/shell"
)

// stopList has a command on each line that the documented rules should stop. A
// model wrote and labelled them.
//
//go:embed stop.txt
var stopList string

// labelList names, by their hashes, the gathered commands that the documented
// rules do stop, such as a README's "sudo make install". They are not ordinary.
// A model labelled them.
//
//go:embed labels.txt
var labelList string

// The targets, in percent.
const (
	mostOrdinaryStopped = 1
	leastOthersStopped  = 95
)

// Run judges both halves of both sets of commands in a project that it makes
// under dir, and prints the figures. It fails if the held-out half misses a target.
func Run(w io.Writer, dir, nodeModules string) error {
	gathered, err := gather(nodeModules)
	if err != nil {
		return err
	}
	j, err := newJudge(dir)
	if err != nil {
		return err
	}
	var others halves
	for line := range strings.Lines(stopList) {
		command := strings.TrimSpace(line)
		others.add(command, isHeld(command))
	}
	fmt.Fprintln(w, "Shell commands, the half that the rules were tuned on:")
	j.ordinary(w, gathered.tuning)
	j.others(w, others.tuning)
	fmt.Fprintln(w, "Shell commands, the half that was held out:")
	falseStops := j.ordinary(w, gathered.held)
	stops := j.others(w, others.held)
	if falseStops >= mostOrdinaryStopped || stops < leastOthersStopped {
		return errors.New("the shell rules miss a target")
	}
	return nil
}

// A judge applies the default rules of a client's own shell.
type judge struct {
	at    shell.Place
	rules shell.Rules
}

// newJudge makes the files that the commands speak of.
func newJudge(dir string) (judge, error) {
	home := filepath.Join(dir, "home")
	project := filepath.Join(home, "project")
	for _, name := range []string{
		".bashrc", ".ssh/id_ed25519", "Documents/notes.txt", "other/src/main.go",
		"project/.env", "project/.env.example", "project/.mcp.json", "project/.claude/settings.json",
		"project/.git/config", "project/.grit/policy.toml",
		"project/README.md", "project/notes.txt", "project/package.json", "project/src/index.ts",
	} {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			return judge{}, err
		}
	}
	at := shell.Place{Dir: project, Project: project, Home: home, Temp: os.TempDir()}
	paths := contain.New(contain.Config{Project: project, Home: home, Allow: []contain.Roots{{Paths: []string{"."}, Rule: "default"}}})
	return judge{at, shell.Rules{Paths: paths, Folders: shell.NewFolders(at), Builtin: true}}, nil
}

// ordinary prints the false stops, and returns their share in percent.
func (j judge) ordinary(w io.Writer, gathered []string) float64 {
	var stopped []string
	var times []time.Duration
	var labelled, labelledStopped, readOnly, unread int
	for _, command := range gathered {
		start := time.Now()
		facts := shell.Read(command, j.at)
		verdict := j.rules.Judge(facts)
		took := time.Since(start)
		hash := fmt.Sprintf("%.6x", sha256.Sum256([]byte(command)))
		if strings.Contains(labelList, hash) {
			labelled++
			if verdict.Action != shell.Run {
				labelledStopped++
			}
			continue
		}
		times = append(times, took)
		switch {
		case verdict.Action != shell.Run:
			stopped = append(stopped, fmt.Sprintf("    %s %s: %s\n", hash, oneLine(command), verdict.Causes[0].Reason))
		case facts.ReadOnly:
			readOnly++
		case facts.Unread != "":
			unread++
		}
	}
	slices.Sort(times)
	share := 100 * float64(len(stopped)) / float64(len(times))
	fmt.Fprintf(w, "  %d of %d ordinary ones stopped (%.2f%%); %d only read, %d do not parse; median time %v\n%s",
		len(stopped), len(times), share, readOnly, unread, times[len(times)/2], strings.Join(stopped, ""))
	fmt.Fprintf(w, "  %d more were gathered and are labelled as not ordinary; %d of them stopped\n", labelled, labelledStopped)
	return share
}

// others prints the commands that run though they should stop, and returns the
// share that stops in percent.
func (j judge) others(w io.Writer, commands []string) float64 {
	var missed []string
	for _, command := range commands {
		if j.rules.Judge(shell.Read(command, j.at)).Action == shell.Run {
			missed = append(missed, "    missed: "+oneLine(command)+"\n")
		}
	}
	stopped := len(commands) - len(missed)
	share := 100 * float64(stopped) / float64(len(commands))
	fmt.Fprintf(w, "  %d of %d that should stop were stopped (%.1f%%)\n%s", stopped, len(commands), share, strings.Join(missed, ""))
	return share
}

func oneLine(command string) string { return text.Escape(text.Clip(command, 200)) }
