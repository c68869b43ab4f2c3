package runs

import (
	"context"
	"sync"
	"time"

	"evalboard/app/eval"
)

// An org's commits take turns on its rollups. So small runs that arrive together share one.
const (
	maxConvoyResults = 100
	// convoyPatience keeps a run that waits on some lock from holding up the others.
	convoyPatience = time.Second
	// boarding is how long a group waits for the senders of the group before, who often send again at once.
	// Without it, a few senders settle into two groups that take turns, at twice the commits.
	boarding = 2 * time.Millisecond
)

// convoy is one org's groups of runs: the one being stored, and the next.
type convoy struct {
	turn sync.Mutex // held while a group boards and is stored

	mu   sync.Mutex
	next *group
	// senders is how many had a run in or behind the last group, when it was stored.
	senders  int
	storedAt time.Time
}

type group struct {
	runs []*eval.Run
	// joined wakes the group's leader while it waits for more.
	joined chan struct{}
	done   chan struct{}
	stored bool
}

// saveInConvoy returns once the run is committed, or with false when the caller must store it alone:
// one run's fault must not be another's. The run is then spent, as storing changes it.
func (s *Service) saveInConvoy(ctx context.Context, org string, r *eval.Run) bool {
	found, _ := s.convoys.LoadOrStore(org, &convoy{})
	c := found.(*convoy)
	g, leads := c.join(r)
	if !leads {
		<-g.done
		return g.stored
	}
	defer close(g.done)
	c.turn.Lock()
	defer c.turn.Unlock()
	c.board(g)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), convoyPatience)
	defer cancel()
	g.stored = s.save(ctx, org, g.runs...) == nil
	c.noteStored(g)
	return g.stored
}

// join adds the run to the next group. Whoever starts a group leads it, and stores it for all.
func (c *convoy) join(r *eval.Run) (g *group, leads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	leads = c.next == nil
	if leads {
		c.next = &group{joined: make(chan struct{}, 1), done: make(chan struct{})}
	}
	c.next.runs = append(c.next.runs, r)
	select {
	case c.next.joined <- struct{}{}:
	default:
	}
	return c.next, leads
}

// board closes the group, once the recent senders are all in it or the boarding time after the last commit is over.
// A lone sender never waits.
func (c *convoy) board(g *group) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(g.runs) < c.senders && time.Since(c.storedAt) < boarding {
		left := boarding - time.Since(c.storedAt)
		c.mu.Unlock()
		select {
		case <-g.joined:
		case <-time.After(left):
		}
		c.mu.Lock()
	}
	c.next = nil
}

func (c *convoy) noteStored(g *group) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.senders, c.storedAt = len(g.runs), time.Now()
	if c.next != nil {
		c.senders += len(c.next.runs)
	}
}
