package ledger

import (
	"time"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// signDelay leaves the syncs half of the second within which a head is due.
const signDelay = 500 * time.Millisecond

// sign brings the head up to this writer's last record. Appends go on meanwhile.
func (l *Ledger) sign() error {
	l.signing.Lock()
	defer l.signing.Unlock()

	l.mu.Lock()
	if l.timer != nil {
		l.timer.Stop()
	}
	due, file, h := l.unsigned, l.out.File, head{chain: l.chain, seq: l.tip.seq, hash: l.tip.hash, path: "this process"}
	l.timer, l.unsigned = nil, false
	l.mu.Unlock()
	if !due {
		return nil
	}

	err := l.syncSegment(file)
	if err == nil {
		err = l.backup.Retry(func() error { return l.moveHead(h) })
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.signErr, l.unsigned = err, l.unsigned || err != nil
	return err
}

// retrySign keeps records from piling up under a head that cannot be written.
func (l *Ledger) retrySign() error {
	l.mu.Lock()
	failed := l.signErr != nil && !l.closed
	l.mu.Unlock()
	if !failed {
		return nil
	}
	// The project may have a new chain by now, which leaves nothing to sign.
	if err := l.atEnd(func() error { return nil }); err != nil {
		return err
	}
	return l.sign()
}

func (l *Ledger) moveHead(h head) error {
	lock, err := l.lockByte(headByte, func() error { return nil })
	if err != nil {
		return err
	}
	defer lock.Close()
	r, heads, _, err := l.signedChain()
	defer r.close()
	if err != nil || heads[0].chain != h.chain { // the chain was set aside
		return err
	}
	newest, err := r.holds(append(heads, h))
	if err != nil || newest.seq > h.seq {
		return err
	}
	return l.writeHeads(l.disk, l.key, h)
}

func (f folders) writeHeads(d durable.Disk, k key, h head) error {
	second, err := f.copyPath(h.chain)
	if err != nil {
		return err
	}
	return h.write(d, k, f.head(), second)
}
