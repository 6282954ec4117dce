#!/bin/sh
# What made project/ and keys/, with grit and testserver on PATH, in an empty
# folder. They stand for what users of the first release have on disk, so never
# make them again: a new format gets a folder of its own. The keys guard nothing.
set -eu
umask 022
export HOME="$PWD/home"
mkdir -p home project/.grit project/docs/empty project/many
cd project
cat >.grit/policy.toml <<'END'
version = 1
deny = ["private"]

[snapshot]
keep = "36500d"

[agents.reader]
rate = "60/1m"

[servers.test.tools.sh]
[servers.test.tools.write]
[servers.test.tools.remove]
stray = "undo"
action = "approve"
[servers.test.tools.read]
mutates = false
untrusted = true
[servers.test.tools.echo]
mutates = false
secrets = { token = "api" }
END
printf 'one\r\ntwo\r\n' >notes.txt
printf '#!/bin/sh\n' >docs/run.sh && chmod 755 docs/run.sh
printf 'private\n' >docs/own.txt && chmod 600 docs/own.txt
ln -s ../notes.txt docs/link
seq 1 400 >docs/numbers.txt
yes 'a file of two chunks' | head -n 60000 >docs/long.txt
for i in $(seq 1 20); do echo "$i" >"many/$i"; done

call() { grit call --name test "$@" -- testserver; }
printf 'sealed before the rekey' | grit vault set api
grit vault rekey
printf 'sealed after the rekey' | grit vault set other

call sh '{"script":"rm -r docs many"}'
call write '{"path":"notes.txt","content":"by a call\n"}'
echo 'by a person' >notes.txt
grit rollback --force last
call write '{"path":"private/x","content":"denied"}' && exit 1
call remove '{"path":"notes.txt"}' && exit 1
call --agent reader read '{"path":"notes.txt"}'
call echo '{}'
grit snapshots prune
printf '{"v":1,"seq":' >>.grit/audit/000001.jsonl
call write '{"path":"new.txt","content":"new\n"}'
sh -c 'export WRAPPER=$$; exec grit call --name test sh "$0" -- testserver' \
	'{"script":"echo half >cut.txt; kill -9 $WRAPPER"}' && exit 1

grit audit key >../audit.pub
grit log --json >../log.jsonl
rm .grit/.gitignore # it would keep the rest out of git
mv ../home/.config/grit ../keys
rm -r ../home
