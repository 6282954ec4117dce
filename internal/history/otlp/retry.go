package otlp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	firstBackoff  = 250 * time.Millisecond
	maxBackoff    = 30 * time.Second
	maxRetryAfter = time.Hour // so that one wrong header cannot stop a follower for good
)

// deliver sends a request until the collector accepts or refuses it. A run that
// does not follow gives up after the timeout, its retries included.
func (s *sender) deliver(ctx context.Context, body []byte) (receipt, error) {
	if !s.Follow {
		var cancel context.CancelFunc
		ctx, cancel = s.collector.withTimeout(ctx)
		defer cancel()
	}
	body = s.collector.compress(body)
	var last error
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		got, err := s.collector.post(ctx, body)
		transient, isTransient := errors.AsType[*transientError](err)
		switch {
		case err == nil && last != nil && s.Follow:
			s.Note(s.collector.Address() + " takes spans again")
			return got, nil
		case !isTransient:
			return got, err
		case ctx.Err() != nil && last != nil: // the attempt that was cut short says less than the one before
			return got, last
		case ctx.Err() == nil && last == nil && s.Follow:
			s.Note(err.Error() + "; trying again until it works")
		}
		last = err

		// The jitter keeps a fleet from coming back all at once.
		wait := max(backoff/2, transient.retryAfter) + rand.N(backoff/2)
		deadline, limited := ctx.Deadline()
		if limited && transient.retryAfter > max(time.Until(deadline), 0) {
			return got, fmt.Errorf("%w; it asks for a wait of %v", err, transient.retryAfter.Round(time.Second))
		}
		if limited && wait > time.Until(deadline) || !sleep(ctx, wait) {
			return got, err
		}
	}
}

// retryAfter returns the wait that a response asks for, in seconds or by a date, or 0.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The date is by the collector's clock, which may not agree with this machine's.
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	return min(max(date.Sub(now), 0), maxRetryAfter)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
