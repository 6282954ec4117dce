// Package snap measures what a call changed on disk, and undoes it.
//
// A [Window] is the time between two captures of the covered files. It is opened
// by [Store.Begin] before a call leaves, and measured by [Window.End] once the
// call is over. [Store.Rollback] puts back what a window changed, and is a
// window itself.
//
// # Words
//
//   - A capture is the stored state of some roots. A scan finds that state from
//     metadata, by a walk or from a watcher's events, and a commit stores it.
//   - A tracker mirrors one root in memory, so that a capture reads only what changed.
//   - A record is a window as it is stored. Its marker is a file that shows it not
//     to be closed yet, and an orphan is a window whose process died before that.
//   - The turn lets one call at a time write. A window is shared if others may have written too.
//   - An amendment is changes that were found after a window's caller had its result.
//   - A detached window is begun by one process and ended by another, and takes no turn.
//   - An outside change happened between calls. A live file is one that something else keeps writing.
//
// # Invariants
//
//   - A window's first capture is synced before Begin returns.
//   - Bytes are stored and synced before a rollback replaces them.
//   - Packs are only appended to, and one is deleted only after what is still
//     needed from it has been synced elsewhere.
//   - The index, the stat caches and the watcher only save time. Losing any of
//     them loses nothing.
//   - A rollback has synced its files, their folders and its own end when it returns.
//   - The files of a SQLite database go back together, from one capture.
//
// # Format
//
// The store is the folder .grit/snapshots:
//
//	000001.pack   objects and windows, in the order written
//	index         where each key is in the packs
//	<hex>.2.stat  for one root, the metadata that each stored file had
//	moved/<hex>   files that a rollback moved aside and did not copy
//	open/<id>     locked by the process whose window is not closed yet
//	open/<id>.detached   a detached window that has not ended
//	spare         the next such file
//	lock, turn    locked while the store is in use, and while a call has the turn
//
// A pack is the line "grit pack 1", then records. From the first entry with
// attributes on, the line is "grit pack 2". Integers are big-endian.
//
//	4   "\xf7rec"
//	1   0 if the payload is plain, 1 if it is one zstd frame, 2 if one Snappy block
//	4   length of the payload
//	4   length of the payload once decompressed
//	32  key
//	8   XXH64 of the payload
//	4   low half of XXH64 of the 53 bytes above and the record's offset (8 bytes)
//	n   payload
//
// An object's key is the SHA-256 of its plain bytes. A link's target, or a file
// of up to 1 MiB, is one object. A longer file is an object that lists the keys
// of its 1 MiB chunks.
//
// In what follows a number is a uvarint, and a string or a list starts with its
// length. An entry is a kind (see kind), then, unless the kind is 0, the
// permission bits, uid, gid, size and a key. A folder of up to 16 entries is the
// byte 0 and a list of names with their entries, ordered by the XXH64 of the
// name, then by name. A larger one is the byte 1 and eight keys: the folder is
// split on the next three bits of that hash, from the top, and each part is
// stored the same way. So an edit rewrites a few small objects, however large its
// folder is. In format 2 a kind may have 16 added to it, and is then followed by
// the entry's attributes (see attributes).
//
// A window's key is 24 zero bytes and its start in microseconds since 1970, which
// in base 36 is also its id. The last record with a key is the one that counts.
// See record and annex for the payload, and horizon for that of the all-zero key.
//
// The index and the stat caches start with a line that names their version, and
// end with the XXH64 of what comes before. One that is damaged, or of another
// version, is rebuilt.
package snap
