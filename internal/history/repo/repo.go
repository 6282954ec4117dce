// Package repo asks git what an undo must know about the repository around a
// project. It changes nothing there. Without git, or outside a repository,
// nothing is ignored or staged.
package repo

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/grit-mcp/grit/internal/proc/git"
)

// Ignored returns those of the paths, each from root, that git ignores and does not track.
func Ignored(ctx context.Context, root string, paths []string) map[string]bool {
	var input strings.Builder
	for _, path := range paths {
		if filepath.IsLocal(path) {
			input.WriteString("./" + path + "\x00") // a leading colon would be read as pathspec magic
		}
	}
	if input.Len() == 0 {
		return nil
	}
	ignored := map[string]bool{}
	for _, path := range git.Fields(git.Output(ctx, root, input.String(), "check-ignore", "--no-index", "-z", "--stdin")) {
		ignored[strings.TrimPrefix(path, "./")] = true
	}
	if len(ignored) > 0 { // only now is the index worth reading
		for _, path := range git.Fields(git.Output(ctx, root, "", "ls-files", "-z")) {
			delete(ignored, path)
		}
	}
	return ignored
}

// Staged returns the object in the index for each of the paths at which the
// index differs from HEAD. That of a staged deletion is "".
func Staged(ctx context.Context, root string, paths []string) map[string]string {
	paths = slices.DeleteFunc(slices.Clone(paths), filepath.IsAbs)
	if len(paths) == 0 {
		return nil
	}
	args := []string{"--literal-pathspecs", "diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--relative", "--"}
	if len(paths) <= 200 { // git then skips the rest of the tree; more might not fit a command line
		args = append(args, paths...)
	}
	slices.Sort(paths)
	staged := map[string]string{}
	for pair := range slices.Chunk(git.Fields(git.Output(ctx, root, "", args...)), 2) {
		// Each pair is ":MODE MODE OBJECT OBJECT STATUS" and a path.
		facts, path := strings.Fields(pair[0]), pair[len(pair)-1]
		if _, asked := slices.BinarySearch(paths, path); !asked || len(facts) != 5 {
			continue
		}
		staged[path] = facts[3]
		if facts[4] == "D" {
			staged[path] = ""
		}
	}
	return staged
}

// Blobs returns the content of objects, by their names.
func Blobs(ctx context.Context, root string, objects []string) map[string]string {
	if len(objects) == 0 {
		return nil
	}
	blobs := map[string]string{}
	for rest := git.Output(ctx, root, strings.Join(objects, "\n")+"\n", "cat-file", "--batch=%(objectname) %(objectsize)"); rest != ""; {
		var header string
		header, rest, _ = strings.Cut(rest, "\n")
		object, length, _ := strings.Cut(header, " ")
		size, err := strconv.Atoi(length)
		if err == nil && size < len(rest) { // a missing object has a word in place of its size
			blobs[object], rest = rest[:size], rest[size+1:]
		}
	}
	return blobs
}
