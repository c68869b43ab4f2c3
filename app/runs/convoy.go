package runs

import (
	"context"
	"sync"
	"time"

	"evalboard/app/eval"
)

// An org's commits queue on its rollups. So small runs that arrive during one commit share the next.
const (
	maxConvoyResults = 100
	// convoyPatience keeps a run that waits on some lock from holding up the others.
	convoyPatience = time.Second
)

type convoy struct {
	turn sync.Mutex // held while a group is being stored
	mu   sync.Mutex
	next *group
}

type group struct {
	runs   []*eval.Run
	done   chan struct{}
	stored bool
}

// saveInConvoy returns once the run is committed, or with false when the caller must store it alone:
// one run's fault must not be another's. The run is then spent, as storing changes it.
func (s *Service) saveInConvoy(ctx context.Context, org string, r *eval.Run) bool {
	found, _ := s.convoys.LoadOrStore(org, &convoy{})
	c := found.(*convoy)
	c.mu.Lock()
	leads := c.next == nil
	if leads {
		c.next = &group{done: make(chan struct{})}
	}
	g := c.next
	g.runs = append(g.runs, r)
	c.mu.Unlock()
	if !leads {
		<-g.done
		return g.stored
	}

	defer close(g.done)
	c.turn.Lock()
	defer c.turn.Unlock()
	c.mu.Lock()
	c.next = nil
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), convoyPatience)
	defer cancel()
	g.stored = s.save(ctx, org, g.runs...) == nil
	return g.stored
}
