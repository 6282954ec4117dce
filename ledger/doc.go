// Package ledger keeps a project's audit chain: it appends, reads and verifies.
//
// # Records
//
// The chain is in audit/000001.jsonl and the segments after it, one JSON
// object a line. Every record has v (1), seq, time (RFC 3339, UTC), kind and
// prev: the hex SHA-256 of the line before, without its line ending, or 64
// zeros at the start. seq rises by one. It starts at 1, or after a restart
// above every seq that the project is known to have used. See [Record] for the
// other fields.
//
// Three fields serve readers. writer names the process that wrote the record.
// undo is the seq of the latest earlier call or rollback that has a window.
// late is the seq of the latest earlier record that stands more than 1024
// records after its ref. Each of the last two threads a list through the chain,
// so no reader needs an index or a full pass.
//
// The ledger writes four kinds of record itself:
//
//   - torn follows lines that a crash left unfinished. Its lines field has the
//     hash of the last whole record, then that of each such line.
//   - unsigned says that the writer of records from..to ended before signing them.
//   - handover says that the head was until then signed by the key in detail.
//   - restart is the first record of a chain that replaces another.
//
// # The head
//
// audit/head is a signed note, as in [golang.org/x/mod/sumdb/note]:
//
//	grit audit head v1
//	chain <32 random hex digits>
//	seq <of the last signed record>
//	hash <of its line>
//	key <the signer's public key>
//
// The key folder has the private key, audit.key, and a second copy of each head
// under heads/<chain>/. state/chain holds the chain's id, so that the loss of
// the whole of audit/ shows.
//
// audit/interim, and its copy under heads/<chain>/interim/, is a head that
// [Ledger.CloseQuickly] signed without a sync. Its first line has the word interim.
//
// # Invariants
//
// A head is written only after the records that it covers are synced, and only
// while the chain holds every head already known. Nothing is appended to a
// chain that has lost one. All locks are ranges of audit/lock, which the kernel
// releases when their process ends.
package ledger
