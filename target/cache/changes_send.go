package cache

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// maxChangesPerRow keeps a row of the log within a TEXT column.
const maxChangesPerRow = 4096

// A changeSender publishes and logs one instance's changes, and knows which of them every peer has heard.
// Publishing and logging each have a goroutine, so that neither server's trouble delays the other's copy.
type changeSender struct {
	in                 *instance
	name               int64
	publishNow, logNow wakeup

	mu                    sync.Mutex
	last                  int64           // the number of the latest change
	unpublished, unlogged []catalog.ID    // both end with that change
	confirmations         catalog.Cursors // of peers' inserts, not yet published

	waiting   int             // inserts in awaitConfirmed
	peers     map[int64]int64 // how far each lease holder has heard this sender
	peersAsOf int64           // the latest change that was logged before they were listed
	confirmed int64           // the changes up to this one satisfy rule 3 of changes.go
	advanced  chan struct{}   // closed and replaced when confirmed grows
}

func startChangeSender(in *instance, name int64) *changeSender {
	s := &changeSender{
		in: in, name: name, publishNow: newWakeup(), logNow: newWakeup(),
		confirmations: catalog.Cursors{}, peers: map[int64]int64{}, advanced: make(chan struct{}),
	}
	in.runInBackground(s.keepPublishing)
	in.runInBackground(s.keepLogging)
	return s
}

// send queues a change, and returns its number.
func (s *changeSender) send(id catalog.ID) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	s.unpublished = append(s.unpublished, id)
	s.unlogged = append(s.unlogged, id)
	s.publishNow.request()
	return s.last
}

// confirm queues word to a writer that this instance has heard it up to a number.
func (s *changeSender) confirm(writer, number int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirmations[writer] = number
	s.publishNow.request()
}

func (s *changeSender) keepPublishing(ctx context.Context) {
	channel := s.in.group.config.changeChannel()
	for {
		select {
		case <-s.publishNow:
		case <-ctx.Done():
			return
		}
		message := s.takeMessage()
		if len(message.IDs)+len(message.Heard) == 0 {
			continue
		}
		payload, _ := json.Marshal(message) // only integers
		// The log makes up for a message that fails.
		_ = s.in.redis.do(channel, redis.NewIntCmd(context.Background(), "publish", channel, payload))
	}
}

func (s *changeSender) takeMessage() changeMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	message := changeMessage{catalog.Changes{Writer: s.name, Last: s.last, IDs: s.unpublished}, s.confirmations}
	s.unpublished, s.confirmations = nil, catalog.Cursors{}
	return message
}

func (s *changeSender) keepLogging(ctx context.Context) {
	ticker := time.NewTicker(logInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.logNow:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		_ = s.logAndListPeers(ctx) // the next round tries again
	}
}

func (s *changeSender) logAndListPeers(ctx context.Context) error {
	ctx, cancel := s.in.withLogTimeout(ctx)
	defer cancel()
	logged, err := s.log(ctx)
	if err != nil || !s.hasWaitingInserts() {
		return err
	}
	holders, err := s.in.group.db.LeaseHolders(ctx)
	if err != nil {
		return err
	}
	delete(holders, s.name)

	s.mu.Lock()
	defer s.mu.Unlock()
	peers := make(map[int64]int64, len(holders))
	for peer, heard := range holders {
		peers[peer] = max(s.peers[peer], heard[s.name])
	}
	s.peers, s.peersAsOf = peers, logged
	s.advance()
	return nil
}

// log writes the changes that are queued now, and returns the number of the last. One goroutine at a time calls it.
func (s *changeSender) log(ctx context.Context) (last int64, err error) {
	s.mu.Lock()
	last, queued := s.last, s.unlogged
	s.mu.Unlock()
	for len(queued) > 0 {
		n := min(len(queued), maxChangesPerRow)
		row := catalog.Changes{Writer: s.name, Last: last - int64(len(queued)-n), IDs: queued[:n]}
		if err := s.in.group.db.LogChanges(ctx, row); err != nil {
			return 0, err
		}
		queued = queued[n:]
		s.mu.Lock()
		s.unlogged = s.unlogged[n:]
		s.mu.Unlock()
	}
	return last, nil
}

func (s *changeSender) hasWaitingInserts() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting > 0
}

// confirmedBy takes a peer's word, by Pub/Sub, that it has heard this sender up to a number.
func (s *changeSender) confirmedBy(peer, number int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers[peer] = max(s.peers[peer], number)
	s.advance()
}

// advance moves confirmed on as far as the peers allow. It needs mu.
func (s *changeSender) advance() {
	confirmed := s.peersAsOf
	for _, heard := range s.peers {
		confirmed = min(confirmed, heard)
	}
	if confirmed > s.confirmed {
		s.confirmed = confirmed
		close(s.advanced)
		s.advanced = make(chan struct{})
	}
}

// awaitConfirmed returns nil once no peer can deny the product of that change.
func (s *changeSender) awaitConfirmed(ctx context.Context, number int64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting++
	s.logNow.request()
	for s.confirmed < number && err == nil {
		advanced := s.advanced
		s.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
			err = ctx.Err()
		case <-s.in.ctx.Done():
			err = ErrDown
		}
		s.mu.Lock()
	}
	s.waiting--
	return err
}

// leave logs what is still queued and gives up the lease, so that peers need not wait for it to end. It comes
// after the instance's tasks have ended. If it fails, the instance has left as one that died does.
func (s *changeSender) leave() {
	const timeout = time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, _ = s.log(ctx)
	if s.in.denies {
		s.in.inserts.leaseUntil(time.Now())
		_ = s.in.group.db.EndLease(ctx, s.name)
	}
}
