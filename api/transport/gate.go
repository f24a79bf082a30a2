package transport

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/limiter"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// CallClass is a class of calls. Each has its own concurrency limit, so that too many of one class block no other.
type CallClass string

// The classes of calls, named as in their settings.
const (
	Writes    CallClass = "writes"
	Uploads   CallClass = "uploads"
	Reads     CallClass = "reads"
	Queries   CallClass = "queries"
	Downloads CallClass = "downloads"
	Watchers  CallClass = "watchers"
)

var errStopping = errs.New(repov2.Reason_UNAVAILABLE, "this host is stopping; try again")

// Gate decides which calls a host takes on. It refuses at once, since a queue would only add to what is held.
type Gate struct {
	classes map[CallClass]*limiter.Limiter
	// requests holds messages from when their size is known, and replies until the socket has taken them.
	requests, replies *limiter.Limiter
	closed            context.Context
	close             func()
}

// Close refuses new calls.
func (g *Gate) Close() { g.close() }

// NewGate returns an open gate.
func NewGate(s config.Settings) *Gate {
	g := &Gate{
		classes:  map[CallClass]*limiter.Limiter{},
		requests: limiter.NewByteLimiter("Request", "DOCKET_REQUEST_BUDGET_BYTES", max(s.RequestBudgetBytes, s.MaxMessageBytes)),
		replies:  limiter.NewByteLimiter("Reply", "DOCKET_REPLY_BUDGET_BYTES", max(s.ReplyBudgetBytes, s.MaxMessageBytes)),
	}
	g.closed, g.close = context.WithCancel(context.Background())
	for class, limit := range map[CallClass]int64{
		Writes: s.MaxWrites, Uploads: s.MaxUploads, Reads: s.MaxReads, Queries: s.MaxQueries, Downloads: s.MaxDownloads, Watchers: s.MaxWatchers,
	} {
		g.classes[class] = limiter.NewConcurrencyLimiter(string(class), "DOCKET_MAX_"+strings.ToUpper(string(class)), limit)
	}
	return g
}

// GetLimiters returns each of the gate's pools by name.
func (g *Gate) GetLimiters() map[string]*limiter.Limiter {
	all := map[string]*limiter.Limiter{"request_bytes": g.requests, "reply_bytes": g.replies}
	for class, limit := range g.classes {
		all[string(class)] = limit
	}
	return all
}

func (g *Gate) acquire(class CallClass) (leave func(), err error) {
	if g.closed.Err() != nil {
		return nil, errStopping
	}
	return g.classes[class].Reserve(1)
}

// getMaxStreams is the most that one connection may have. It is more than all classes of call take, since a client queues the rest in silence.
func (g *Gate) getMaxStreams() uint32 {
	total := int64(256)
	for _, limit := range g.classes {
		total += min(limit.Size(), 1<<20)
	}
	return uint32(total)
}

// Wait returns once no call is in progress, or the context has ended.
func (g *Gate) Wait(ctx context.Context) {
	for _, limit := range g.classes {
		for used, _ := limit.Usage(); used > 0 && ctx.Err() == nil; used, _ = limit.Usage() {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// method is an RPC or an HTTP route.
type method struct {
	name string
	// class is empty for what anyone may call.
	class CallClass
	// isWrite is whether it may change the store. Then its reply is never refused.
	isWrite bool
	// streamsIn and streamsOut say in which directions it has any number of messages.
	streamsIn, streamsOut bool
}

// classifyMethod classifies a method by its name and shape. One that is not known to be a read counts as a write.
func classifyMethod(service, name string, streamsIn, streamsOut bool) *method {
	begins := func(verbs ...string) bool {
		return slices.ContainsFunc(verbs, func(verb string) bool { return strings.HasPrefix(name, verb) })
	}
	m := &method{name: strings.TrimPrefix(path.Ext(service), ".") + "/" + name, streamsIn: streamsIn, streamsOut: streamsOut}
	switch {
	case service == healthService:
	case begins("Get", "Resolve"):
		m.class = Reads
	case begins("List", "Search", "Compare"):
		m.class = Queries
	case begins("Read", "Export"):
		m.class = Downloads
	case begins("Watch", "ServerReflection"):
		m.class = Watchers
	case begins("Bridge", "Classify", "Rebuild"): // these wait for a job
		m.class, m.isWrite = Watchers, true
	case begins("Withdraw", "Cancel"): // an operator needs these when writes are stuck
		m.class, m.isWrite = Reads, true
	case streamsIn:
		m.class, m.isWrite = Uploads, true
	default:
		m.class, m.isWrite = Writes, true
	}
	return m
}
