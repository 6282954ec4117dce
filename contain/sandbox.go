package contain

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/confine"
)

// A Sandbox has the kernel hold a server to its policy. Besides what is listed
// here, the server can read the system and its own program, and write a
// temporary folder and a package cache of its own, below ~/.cache/grit.
//
// Denied and read-only paths inside a root are masked as they are at the start.
// A file that is made or replaced later is not masked, nor is a hard link.
type Sandbox struct {
	// Config gives the project, the home folder, and what to mask. Its Allow is
	// not used. Paths below are written as its roots are.
	Config Config

	// Read and Write are the roots of the server's tools. Write implies Read.
	Read, Write []string

	// ExtraRead and ExtraWrite are for the server's own needs. They win over a
	// rule that covers the path itself, except for grit's own files.
	ExtraRead, ExtraWrite []string

	// Files are like ExtraWrite, but need not exist and may be replaced. So the
	// server can add files to their folders, whose other contents are masked.
	Files []string

	// Committed are those of grit's own files that git tracks, and would take
	// for deleted if they were hidden. Inside a root they are read-only instead.
	Committed []string

	Network bool // leave the host's network in reach
	Require bool // refuse to run with anything missing
}

// Enforcement says what a sandbox really holds a server to. Its parts are
// "files", "masks", "signals" and, unless that is allowed, "network".
type Enforcement struct {
	Enforced []string // parts
	Missing  []string // each a part, ": " and the reason
}

// Probe reports what this host would enforce on a server with no network.
func Probe() Enforcement { return enforcement(confine.Probe(false), false, nil) }

// Confine rewrites cmd, which has not started, to run in the sandbox: it will
// start the calling program again, whose init functions hand over to the
// server. Where there are namespaces, the process that cmd starts is the first
// in its own, and the rest end with it. Only Linux enforces anything.
func (s *Sandbox) Confine(cmd *exec.Cmd) (Enforcement, error) {
	if cmd.Err != nil {
		return Enforcement{}, cmd.Err
	}
	return s.confine(cmd, confine.Probe(s.Network))
}

func (s *Sandbox) confine(cmd *exec.Cmd, host confine.Host) (Enforcement, error) {
	l := &layout{}
	if host.Landlock > 0 || host.NoNamespaces == "" {
		var err error
		l, err = s.layOut(cmd, host)
		if err != nil {
			return Enforcement{}, err
		}
	}
	e := enforcement(host, s.Network, l.gaps)
	if s.Require && len(e.Missing) > 0 {
		return e, hint.With(errors.New("the sandbox is required, but cannot enforce "+strings.Join(e.Missing, "; ")),
			`set sandbox = "auto" to run with what can be enforced`)
	}
	if l.Rights != nil {
		cmd.Env = append(cmd.Environ(), l.env...)
		l.Apply(cmd)
	}
	return e, nil
}

// Advice is for a person whose confined server has died before it answered.
func (s *Sandbox) Advice() string {
	advice := `the sandbox may be the cause: widen it with sandbox_read and sandbox_write in the server's section, or try sandbox = "off"`
	if !s.Network {
		advice += "; it has no network unless a tool sets allow_network, so the server's package must be installed already"
	}
	return advice
}

// enforcement judges each part by the host, and by the gaps in one layout.
func enforcement(host confine.Host, network bool, gaps map[string]string) (e Enforcement) {
	part := func(name, missing string) {
		switch {
		case runtime.GOOS != "linux":
			missing = host.NoNamespaces
		case missing == "":
			missing = gaps[name]
		}
		if missing == "" {
			e.Enforced = append(e.Enforced, name)
		} else {
			e.Missing = append(e.Missing, name+": "+missing)
		}
	}
	// Namespaces do the work of the later versions of Landlock.
	landlock := func(abi int) string {
		if host.Landlock >= abi || host.NoNamespaces == "" {
			return ""
		}
		return fmt.Sprintf("there are neither namespaces nor Landlock version %d", abi)
	}
	if host.Landlock == 0 {
		part("files", "the kernel has no Landlock")
	} else {
		part("files", landlock(confine.ABITruncate))
	}
	part("masks", host.NoNamespaces)
	part("signals", landlock(confine.ABISignals))
	if !network {
		part("network", host.NoNetNamespace)
	}
	return e
}
