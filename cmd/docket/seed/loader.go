package seed

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// usualRules let every principal of the account read, and editors write.
var usualRules = []*repov2.AccessRule{{Identity: "public", Access: repov2.Access_ACCESS_READ}, {Identity: "editors", Access: repov2.Access_ACCESS_WRITE}}

// loader fills one account, and keeps the first error. Its saves share a bulk stream, and so run in order.
type loader struct {
	*client.Client
	ctx     context.Context
	account string
	out     io.Writer
	types   *client.Types
	saver   *client.Saver
	pending []*client.Pending
	// revisions are those that the saves so far lead to, by call number.
	revisions map[string]int64
	err       error
}

func newLoader(ctx context.Context, c *client.Client, account string, out io.Writer) *loader {
	return &loader{Client: c, ctx: ctx, account: account, out: out, types: c.NewestTypes(ctx, account), saver: c.NewSaver(ctx), revisions: map[string]int64{}}
}

// note takes the results of any call.
func (l *loader) note(_ any, err error) { l.err = cmp.Or(l.err, err) }

func (l *loader) wait() {
	for _, save := range l.pending {
		l.note(save.Wait(l.ctx))
	}
	l.pending = nil
}

func (l *loader) close() error {
	l.wait()
	l.saver.Close()
	return l.err
}

// next returns the operation id of a document's next revision, and the revision that it replaces.
func (l *loader) next(at *repov2.NodeAddress) (operationID string, expected int64) {
	name := path.Join(at.GetGraphAddressId(), at.GetDocId())
	l.revisions[name]++
	return fmt.Sprint(mark, name, "/", l.revisions[name]), l.revisions[name] - 1
}

// request returns a save of CORE and of some more parts.
func (l *loader) request(at *repov2.NodeAddress, doc *repov2.Document, more ...*repov2.PartSelector) *repov2.SaveDocumentRequest {
	doc.DocId, doc.Ownership = at.GetDocId(), cmp.Or(doc.GetOwnership(), &repov2.Ownership{AccessRules: usualRules})
	if doc.Ownership.AccountId = l.account; document.AtIntake(at) {
		doc.Ownership.DatasourceId = at.GetGraphAddressId()
	}
	id, expected := l.next(at)
	req := &repov2.SaveDocumentRequest{OperationId: id, Target: &repov2.SaveDocumentRequest_Address{Address: at}, Expected: client.Expect(expected), Document: doc}
	if doc.GetBlobBag() != nil {
		more = append(more, &repov2.PartSelector{Part: document.Blobs})
	}
	if doc.GetParserResults() != nil {
		more = append(more, &repov2.PartSelector{Part: document.Parsed})
	}
	for _, selector := range append(more, &repov2.PartSelector{Part: document.Core}) {
		req.Writes = append(req.Writes, &repov2.PartWrite{Selector: selector, Action: repov2.WriteAction_WRITE_ACTION_PUT})
	}
	return req
}

func (l *loader) save(at *repov2.NodeAddress, doc *repov2.Document, more ...*repov2.PartSelector) {
	if l.err == nil {
		l.pending = append(l.pending, l.saver.Start(l.ctx, l.request(at, doc, more...)))
	}
}

func (l *loader) delete(at *repov2.NodeAddress, reason string) {
	if l.wait(); l.err == nil {
		id, expected := l.next(at)
		l.note(l.Delete(l.ctx, &repov2.DeleteDocumentRequest{OperationId: id, Address: at, ExpectedRevision: expected, Reason: reason}))
	}
}

// typed packs one of the corpus's messages from its fields in JSON.
func (l *loader) typed(message, fields string, args ...any) *anypb.Any {
	packed := &anypb.Any{}
	text := `{"@type": "type.googleapis.com/demo.v1.` + message + `", ` + fmt.Sprintf(fields, args...) + "}"
	l.note(nil, protojson.UnmarshalOptions{Resolver: l.types}.Unmarshal([]byte(text), packed))
	return packed
}

// linkTo returns a static link in JSON.
func linkTo(at *repov2.NodeAddress, revision int64, label string) string {
	return protojson.Format(&repov2.DocumentLink{
		Label: &label, Target: &repov2.DocumentLink_StaticTarget{StaticTarget: &repov2.StaticTarget{Address: at, Revision: revision}},
	})
}

func (l *loader) read(name string) []byte {
	content, err := corpus.ReadFile("corpus/" + name)
	l.note(nil, err)
	return content
}

func (l *loader) file(id, name, mediaType string) *repov2.Blob {
	return &repov2.Blob{BlobId: id, Filename: name, MimeType: mediaType, Data: l.read("files/" + name)}
}
