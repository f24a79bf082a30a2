package api

import (
	"sync"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/write"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	saveBatchSize = 512
	readBatchSize = 64
	// bulkWindow is the most bytes of requests that a stream holds unanswered, unless one alone has more.
	bulkWindow = 16 << 20
)

func (s *documentService) SaveDocuments(stream repov2.DocumentService_SaveDocumentsServer) error {
	var (
		index int64
		// unanswered has the subject of each draft, in order.
		unanswered []transport.Subject
		mutex      sync.Mutex
	)
	work := transport.NewWorkers(stream)
	queue := s.submitter.NewPipeline(work.Start, func(draft *write.Draft) error {
		mutex.Lock()
		subject := unanswered[0]
		unanswered = unanswered[1:]
		mutex.Unlock()
		saved, err := draft.Result()
		reply := &repov2.SaveDocumentsResponse{Index: index, Result: &repov2.SaveDocumentsResponse_Saved{Saved: saved}}
		if index++; err != nil {
			reply.Result = &repov2.SaveDocumentsResponse_Error{Error: transport.GetCall(stream.Context()).RecordFailure(subject, err)}
		}
		return stream.Send(reply)
	})
	return transport.BulkStream[*repov2.SaveDocumentsRequest, *write.Draft]{
		Workers: work, BatchSize: saveBatchSize, WindowBytes: min(bulkWindow, s.submitter.GetBufferLimit()/2+1), IsBusy: queue.IsBusy,
		Prepare: func(caller *auth.Caller, req *repov2.SaveDocumentsRequest, refusal error, done func()) *write.Draft {
			mutex.Lock()
			unanswered = append(unanswered, transport.GetSubject(req))
			mutex.Unlock()
			return s.submitter.DraftItem(caller, req, refusal, done)
		},
		Run: func(drafts []*write.Draft) error {
			queue.Submit(stream.Context(), drafts)
			return nil
		},
	}.Serve(s.server)
}

func (s *documentService) ReadDocuments(stream repov2.DocumentService_ReadDocumentsServer) error {
	var (
		index  int64
		broken error
		// turn has a token while a batch is being answered. The next one is looked up meanwhile.
		turn = make(chan struct{}, 1)
		work = transport.NewWorkers(stream)
	)
	send := func(reply *repov2.ReadDocumentsResponse) error {
		reply.Index = index
		broken = stream.Send(reply)
		return broken
	}
	answer := func(items []*read.Item) error {
		defer func() { <-turn }()
		for ; len(items) > 0 && broken == nil; items, index = items[1:], index+1 {
			if err := s.reader.SendItem(stream.Context(), items[0], send); err != nil && broken == nil {
				failure := transport.GetCall(stream.Context()).RecordFailure(transport.GetSubject(items[0].Request), err)
				_ = send(&repov2.ReadDocumentsResponse{Result: &repov2.ReadDocumentsResponse_Error{Error: failure}}) // the loop sees broken
			}
		}
		return broken
	}
	return transport.BulkStream[*repov2.ReadDocumentsRequest, *read.Item]{
		Workers: work, BatchSize: readBatchSize, WindowBytes: bulkWindow,
		Prepare: func(caller *auth.Caller, req *repov2.ReadDocumentsRequest, refusal error, done func()) *read.Item {
			return &read.Item{Caller: caller, Request: req.GetRead(), Err: refusal, Done: done}
		},
		Run: func(items []*read.Item) error {
			s.reader.LookUpItems(stream.Context(), items)
			turn <- struct{}{}
			work.Start(func() error { return answer(items) })
			return nil
		},
	}.Serve(s.server)
}
