package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	self = "/proc/self/exe"

	// The values of argv[0] that the init function answers to.
	stageName = "grit-sandbox"
	probeName = "grit-sandbox-probe"

	// A plan travels in numbered variables, each a letter and a path: one
	// variable may be too small for it, and arguments would flood ps.
	stepPrefix = "GRIT_SANDBOX_"

	stepCopy       = 'C'
	stepMounts     = 'M' // the mount namespace is the server's own; its path is CopiesIn
	stepOwnNetwork = 'N' // so is the network namespace
	stepNoNetwork  = 'n' // it is not, and Landlock must do what it can
)

// Capabilities and Landlock belong to a thread. Go keeps init on the main one.
func init() { //nolint:gochecknoinits // the one hook that every importing program has, test binaries included
	switch {
	case len(os.Args) == 1 && os.Args[0] == probeName:
		if err := probeMounts(); err != nil {
			fmt.Fprint(os.Stderr, err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	case len(os.Args) > 2 && os.Args[0] == stageName:
		fmt.Fprintf(os.Stderr, "grit: sandbox: %v\n", enter(os.Args[1], os.Args[2:]))
		syscall.Exit(126)
	}
}

// Probe tries what a sandbox needs. It mounts for real, because some hosts
// hand out a user namespace and then refuse every use of it.
func Probe(network bool) Host {
	h := Host{Landlock: landlockABI(), NoNetNamespace: try(!network)}
	h.NoNamespaces = h.NoNetNamespace
	if h.NoNamespaces != "" && !network {
		h.NoNamespaces = try(false)
	}
	return h
}

func try(ownNetwork bool) string {
	cmd := &exec.Cmd{Path: self, Args: []string{probeName}, Env: []string{}}
	isolate(cmd, ownNetwork)
	out, err := cmd.CombinedOutput()
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if len(out) > 0 {
		err = errors.New(string(out))
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = errors.New("a limit in /proc/sys/user")
	} else if appArmorRestricts() {
		err = fmt.Errorf("%s restricts them: %w", AppArmor, err)
	}
	return fmt.Sprintf("the host forbids namespaces (%v)", err)
}

// appArmorRestricts reports whether a program needs a profile to use a user
// namespace, as it does on Ubuntu since 24.04.
func appArmorRestricts() bool {
	setting, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // Most kernels have none.
	return strings.TrimSpace(string(setting)) == "1"
}

func isolate(cmd *exec.Cmd, ownNetwork bool) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	a := cmd.SysProcAttr
	a.Cloneflags |= unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if ownNetwork {
		a.Cloneflags |= unix.CLONE_NEWNET
	}
	a.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	a.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	// The third is for overlayfs, which works in a folder of mode 0.
	a.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE}
}

// Apply rewrites cmd to run inside the plan.
func (p *Plan) Apply(cmd *exec.Cmd) {
	cmd.Env = withoutSteps(cmd.Environ())
	step := func(kind byte, path string) {
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s%d=%c%s", stepPrefix, len(cmd.Env), kind, path))
	}
	ownNetwork := !p.Network && p.Host.NoNetNamespace == ""
	if p.Host.NoNamespaces == "" {
		isolate(cmd, ownNetwork)
		step(stepMounts, p.CopiesIn)
		for _, path := range p.Copies {
			step(stepCopy, path)
		}
		for _, path := range p.Order() {
			step(byte(p.Mounts[path]), path)
		}
	}
	if ownNetwork {
		step(stepOwnNetwork, "")
	} else if !p.Network {
		step(stepNoNetwork, "")
	}
	for right, paths := range p.Rights {
		for _, path := range paths {
			step(byte(right), path)
		}
	}
	cmd.Path, cmd.Args = self, append([]string{stageName, cmd.Path}, cmd.Args...)
}

func withoutSteps(env []string) []string {
	kept := []string{}
	for _, entry := range env {
		if !strings.HasPrefix(entry, stepPrefix) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// enter confines this process and replaces it with the server. Any failure is
// final, so a server never runs with less than was reported.
func enter(path string, argv []string) error {
	p := Plan{Network: true, Rights: map[Right][]string{}, Mounts: map[string]Mount{}}
	var mounts, ownNetwork bool
	for _, entry := range os.Environ() {
		name, step, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, stepPrefix) {
			continue
		}
		switch kind, path := step[0], step[1:]; kind {
		case stepMounts:
			mounts, p.CopiesIn = true, path
		case stepCopy:
			p.Copies = append(p.Copies, path)
		case stepOwnNetwork:
			ownNetwork = true
		case stepNoNetwork:
			p.Network = false
		case byte(Writable), byte(ReadOnly), byte(Hidden), byte(Scratch):
			p.Mounts[path] = Mount(kind)
		default:
			p.Rights[Right(kind)] = append(p.Rights[Right(kind)], path)
		}
	}
	if mounts {
		if err := p.mount(); err != nil {
			return err
		}
	}
	if ownNetwork {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("cannot raise the loopback interface: %w", err)
		}
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("cannot drop privileges: %w", err)
	}
	if err := p.landlock(); err != nil {
		return fmt.Errorf("cannot apply Landlock: %w", err)
	}
	return fmt.Errorf("cannot start %s: %w", path, syscall.Exec(path, argv, withoutSteps(os.Environ())))
}

// dropPrivileges holds for root too: with no_new_privs, exec gives nothing back.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// raiseLoopback lets the parts of a server talk to each other.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// unreachable reports whether err says that the server could not use a path either.
func unreachable(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ELOOP)
}
