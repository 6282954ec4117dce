#!/bin/sh
# What made project/ and keys/, with grit, testserver and python3 on PATH, in an
# empty folder. They stand for a store that began in pack format 1 and went on in
# format 2, so never make them again. The keys guard nothing.
set -eu
umask 022
export HOME="$PWD/home"
mkdir -p home project/.grit project/docs
cd project
printf 'version = 1\n[snapshot]\nkeep = "36500d"\n[servers.test.tools.sh]\n' >.grit/policy.toml
echo one >notes.txt

call() { grit call --name test sh "{\"script\":\"$1\"}" -- testserver; }
call 'echo two >notes.txt'
echo linked >docs/a
ln docs/a docs/b
python3 -c 'import os; os.setxattr("docs/a", "user.note", b"mine")'
call 'rm -r docs'

rm .grit/.gitignore # it would keep the rest out of git
mv ../home/.config/grit ../keys
rm -r ../home
