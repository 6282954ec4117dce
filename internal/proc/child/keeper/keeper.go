// Package keeper is the small process that stands between grit and a server,
// so that the server's whole tree ends even when grit is killed outright. It is
// the importing program itself, started again under the name [Name] with the
// arguments PATH ARGV0 ARGS..., and a socket to grit as descriptor 3.
//
// On the socket the keeper sends two bytes: the errno of starting the server,
// or 0, and later its exit status. grit sends 0 to have the server started;
// then a signal's number for its process group, or that number plus [Tree] for
// every descendant. At the end of grit's stream the keeper kills them all. It
// exits when none is left.
//
// Go initialises packages in the order of their names, as their imports allow,
// and nearly every costly one waits for unicode. This package must not import
// that, even by way of fmt, bytes or strings: then it runs before them all.
package keeper

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// Name is the argv[0] that turns a program into a keeper.
	Name = "grit-keeper"
	// Tree, added to a signal's number, sends it to every descendant.
	Tree = 0x80

	socket = 3
)

func init() { //nolint:gochecknoinits // the one hook that every importing program has, test binaries included
	if len(os.Args) > 2 && os.Args[0] == Name {
		keep(os.Args[1], os.Args[2:])
		syscall.Exit(0)
	}
}

// status is a process's exit status as a shell gives it.
func status(w syscall.WaitStatus) int {
	if w.Signaled() {
		return 128 + int(w.Signal())
	}
	return w.ExitStatus()
}

func keep(path string, argv []string) {
	syscall.CloseOnExec(socket)
	if _, ok := nextOrder(); !ok {
		return
	}
	server, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: syscall.Environ(), Files: []uintptr{0, 1, 2}, Sys: adopt()})
	if err != nil {
		errno, ok := err.(syscall.Errno) //nolint:errorlint // system calls return bare errors
		if !ok {
			errno = syscall.EINVAL
		}
		report(int(errno))
		return
	}
	// This must follow the server's start, since an ignored signal stays ignored across exec.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	// Each side must see the end of a stream when the other closes it.
	for fd := range 3 {
		_ = syscall.Close(fd)
	}
	report(0)
	go obey(server)
	for {
		var w syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &w, 0, nil)
		if pid == server {
			report(status(w))
		} else if err != nil && err != syscall.EINTR {
			break
		}
	}
	awaitOrphans(server)
}

// report needs no error: when grit has gone, obey ends everything.
func report(value int) { _, _ = syscall.Write(socket, []byte{byte(value)}) }

func nextOrder() (byte, bool) {
	for {
		var order [1]byte
		if n, err := syscall.Read(socket, order[:]); err != syscall.EINTR {
			return order[0], n == 1
		}
	}
}

func obey(server int) {
	for order, ok := nextOrder(); ok; order, ok = nextOrder() {
		if sig := syscall.Signal(order &^ Tree); order&Tree != 0 {
			signalTree(server, sig)
		} else {
			_ = syscall.Kill(-server, sig)
		}
	}
	// A process can fork between being listed and being killed. What outlasts
	// every round is another user's, and beyond reach.
	for round := range 100 {
		_ = syscall.Kill(-server, syscall.SIGKILL)
		signalTree(server, syscall.SIGKILL)
		time.Sleep(time.Duration(round) * time.Millisecond)
	}
	syscall.Exit(0)
}
