package shell

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// fileTool follows a program whose operands are files that it changes. It
// reports false for any other.
func (c call) fileTool() (value, bool) {
	out := unknownValue()
	name := strings.TrimSuffix(c.name, ".exe")
	if strings.HasPrefix(name, "mkfs.") {
		name = "mkfs"
	}
	switch name {
	case "rm", "unlink", "rimraf", "del-cli":
		c.remove(c.operands("")...)
	case "shred":
		c.edit(c.operands("-n -s --iterations --size")...)
	case "truncate":
		c.write(c.operands("-s -r --size --reference")...)
	case "sponge":
		c.tee()
	case "touch", "rmdir":
		c.change(c.operands("-d -r -t --date --reference")...)
	case "mkdir":
		c.change(slices.DeleteFunc(c.operands("-m --mode"), c.isFolder)...)
	case "chmod", "chown", "chgrp":
		c.changeMode()
	case "cp", "mv", "ln", "install":
		out = c.copy()
	case "rsync", "scp":
		c.sync()
	case "dd":
		out = c.dd()
	case "mkfs", "mke2fs", "mkswap", "blkdiscard", "wipefs", "fdisk", "sfdisk", "sgdisk", "parted":
		c.formatDisk()
	case "tar":
		c.tar()
	case "unzip":
		c.unzip()
	case "gzip", "gunzip", "bzip2", "xz", "zstd":
		out = c.compress()
	case "curl", "wget":
		out = c.download()
	default:
		return value{}, false
	}
	c.mayWrite()
	return out, true
}

// operands returns the call's operands, or none if it only asks for help.
func (c call) operands(valued string) []value {
	a := parseArguments(c.args, valued)
	if a.has("--help --dry-run") {
		return nil
	}
	return a.operands
}

func (c call) changeMode() {
	a := parseArguments(c.args, "")
	// A mode such as -x looks like an option.
	if a.has("--reference") || c.name == "chmod" && a.has("-r -w -x") {
		c.change(a.operands...)
	} else {
		c.change(a.after(1)...)
	}
}

// copy follows cp, mv, ln and install, which all take sources and a target.
func (c call) copy() value {
	a := parseArguments(c.args, "-t -S -m -o -g --target-directory --suffix --mode --owner --group")
	sources, target := a.operands, a.last("-t --target-directory")
	intoFolder := true
	switch {
	case a.has("--help") || len(sources) == 0:
		return value{}
	case c.name == "install" && a.has("-d --directory"):
		c.change(slices.DeleteFunc(sources, c.isFolder)...)
		return value{}
	case target.text != "":
	case len(sources) == 1 && c.name == "ln":
		target.text = "."
	case len(sources) == 1:
		return value{}
	default:
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
		isLink := c.name == "ln" && a.has("-n -h --no-dereference") && c.isLink(target)
		intoFolder = len(sources) > 1 || !isLink && !a.has("-T --no-target-directory") && c.isTargetFolder(target)
	}
	if oneOf(target.text, "/dev/stdout /dev/stderr /dev/tty") {
		return c.input(sources)
	}
	keeps := a.has("-b --backup") || a.last("--update").text == "none"
	if c.name == "ln" {
		keeps = keeps || !a.has("-f --force")
	} else {
		keeps = keeps || a.has("-n -i --no-clobber --interactive")
	}
	for _, source := range sources {
		if c.name == "mv" {
			c.recordDeletion(c.changed(source, keepLink))
		}
		if intoFolder {
			c.copyTo(source, value{text: target.text + "/" + path.Base(source.text)}, keeps)
		} else {
			c.copyTo(source, target, keeps)
		}
	}
	return value{}
}

func (c call) isTargetFolder(target value) bool {
	return strings.HasSuffix(target.text, "/") || c.isFolder(target)
}

func (c call) isLink(word value) bool {
	_, err := os.Readlink(c.scope.abs(word.text))
	return err == nil
}

// copyTo records one copy. keeps says that it spares a target that exists.
func (c call) copyTo(source, target value, keeps bool) {
	// The others put a new file in the place of a link.
	rule := linkRule(oneOf(c.name, "cp scp"))
	if keeps || c.isFolder(target) && !c.isLink(target) && !c.sharesNames(source, target) {
		c.create(c.changed(target, rule))
	} else {
		c.replace(target, rule)
	}
}

// sharesNames reports whether copying one folder onto another meets a name
// that is there already.
func (c call) sharesNames(source, target value) bool {
	return slices.ContainsFunc(c.list(c.scope.abs(source.text)), func(entry os.DirEntry) bool {
		_, err := os.Lstat(filepath.Join(c.scope.abs(target.text), entry.Name()))
		return err == nil
	})
}

// sync follows rsync and scp, whose operands may be on another machine.
func (c call) sync() {
	valued := "-e -f --rsh --exclude --include --filter --exclude-from --include-from --files-from --chmod --link-dest"
	if c.name == "scp" {
		valued = "-c -F -i -J -l -o -P -S"
	}
	a := parseArguments(c.args, valued)
	if len(a.operands) < 2 || a.has("-n --dry-run --list-only --help") {
		return
	}
	sources, target := a.operands[:len(a.operands)-1], a.operands[len(a.operands)-1]
	for _, source := range sources {
		if a.has("--remove-source-files") && !isRemote(source) {
			c.recordDeletion(c.changed(source, keepLink))
		}
		if isRemote(target) {
			continue
		}
		to := target
		onlyContents := c.name == "rsync" && strings.HasSuffix(source.text, "/")
		if !onlyContents && (len(sources) > 1 || c.isTargetFolder(target)) {
			to.text += "/" + path.Base(source.text[strings.IndexByte(source.text, ':')+1:])
		}
		c.copyTo(source, to, a.has("--ignore-existing -b --backup"))
		if a.has("--delete --del --delete-before --delete-during --delete-after --delete-excluded") && c.isFolder(to) {
			c.remove(inside(to))
		}
	}
}

func isRemote(word value) bool {
	host, _, ok := strings.Cut(word.text, ":")
	return ok && !strings.Contains(host, "/")
}

func (c call) dd() value {
	in, prints := c.in, true
	for _, word := range c.args {
		switch name, file, _ := strings.Cut(word.text, "="); name {
		case "if":
			in = c.input([]value{{text: file}})
		case "of":
			c.write(value{text: file})
			prints = false
		}
	}
	if !prints {
		return value{}
	}
	return in.with(unknown)
}

// formatDisk follows the programs that lay out a device. On an image file they
// are ordinary work.
func (c call) formatDisk() {
	a := parseArguments(c.args, "")
	lists := !strings.HasPrefix(c.name, "mk") && a.has("-l -p --list --print --dump") ||
		slices.ContainsFunc(a.operands, func(word value) bool { return word.text == "print" })
	if lists || a.has("--help --no-act") || c.name == "wipefs" && !a.has("-a -o --all --offset") {
		return
	}
	c.write(slices.DeleteFunc(a.operands, func(word value) bool { return !strings.HasPrefix(word.text, "/dev/") })...)
}

func (c call) tar() {
	words := slices.Clone(c.args)
	// In the old form, the first word is options without a dash.
	if len(words) > 0 && !strings.HasPrefix(words[0].text, "-") {
		letters := words[0].text
		words[0].text = "-" + strings.ReplaceAll(letters, "f", "")
		if strings.Contains(letters, "f") {
			words[0].text += "f"
		}
	}
	a := parseArguments(words, "-f -C -T -X -I --file --directory --exclude --files-from --strip-components")
	archive := a.last("-f --file")
	switch {
	case a.has("-x --extract --get") && !a.has("-O --to-stdout"):
		c.unpackIn(a.last("-C --directory"))
	case archive.text == "" || archive.text == "-":
	case a.has("-c --create"):
		c.write(archive)
	case a.has("-r -u --append --update --delete"):
		c.change(archive)
	}
}

func (c call) unzip() {
	if a := parseArguments(c.args, "-d -P"); !a.has("-l -p -t -v -Z") {
		c.unpackIn(a.last("-d"))
	}
}

// unpackIn records files that appear in a folder. Only the archive could say
// whether they replace any.
func (c call) unpackIn(folder value) {
	c.change(inside(value{text: cmp.Or(folder.text, ".")}))
}

// compress follows programs that replace a file by a form with the same content.
func (c call) compress() value {
	a := parseArguments(c.args, "-S -T -o")
	if a.has("-c --stdout") || len(a.operands) == 0 {
		return c.input(a.operands).with(unknown)
	}
	if !a.has("-k -l -t --keep --list --test") {
		c.change(a.operands...)
	}
	return unknownValue()
}

// download follows curl and wget. Even with no file to write they are not
// taken to only read, since a request may make a local server write.
func (c call) download() value {
	const (
		curlValued = "-o -A -b -c -C -d -D -e -E -F -H -K -m -r -T -u -U -w -x -X -y -Y -z " +
			"--output --output-dir --header --data --data-raw --data-binary --request --user --dump-header --cookie-jar"
		wgetValued = "-O -o -a -P -U -t -T -i -e --output-document --output-file --directory-prefix --header"
	)
	var targets []value
	if c.name == "curl" {
		a := parseArguments(c.args, curlValued)
		c = c.within(a.last("--output-dir"))
		targets = a.values("-o --output")
		for _, operand := range a.operands {
			address, _, _ := strings.Cut(operand.text, "?")
			if a.has("-O --remote-name") && strings.Contains(address, "://") {
				targets = append(targets, value{text: "./" + path.Base(address)})
			}
		}
	} else {
		a := parseArguments(c.args, wgetValued)
		targets = a.values("-O --output-document")
		if len(targets) == 0 {
			c.unpackIn(a.last("-P --directory-prefix"))
			return value{}
		}
	}
	files := slices.DeleteFunc(slices.Clone(targets), func(word value) bool { return oneOf(word.text, "- /dev/stdout") })
	c.write(files...)
	if len(files) > 0 && len(files) == len(targets) {
		return unknownValue()
	}
	return value{text: unknown, downloads: []int{c.index}}
}
