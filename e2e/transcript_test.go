package e2e

import (
	"context"
	"regexp"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/docket/docket/client"
)

// transcript is unary calls with their answers, for a later version to answer in the same way.
type transcript struct {
	Calls []exchange
	// Fields are those that the answers' messages had at the time. A later version may add more.
	Fields map[protoreflect.FullName]bool
}

// exchange has a reply, or else a failure.
type exchange struct {
	Method                  string
	Request, Reply, Failure []byte
}

// passing matches the fields that say nothing of what is stored.
var passing = regexp.MustCompile(`\.(workflow_url|SearchHit\.score|ItemError\.message)$`)

// eachField visits the fields, set or not, of a message and of all that it holds.
func eachField(m proto.Message, visit func(protoreflect.Message, protoreflect.FieldDescriptor)) {
	must(0, protorange.Options{Resolver: (*protoregistry.Types)(nil)}.Range(m.ProtoReflect(), func(path protopath.Values) error {
		if inner, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			for fields, i := inner.Descriptor().Fields(), 0; i < fields.Len(); i++ {
				visit(inner, fields.Get(i))
			}
		}
		return nil
	}, nil))
}

// encode returns what the transcript knows of a message.
func (t *transcript) encode(m proto.Message, learn bool) []byte {
	m = proto.Clone(m)
	eachField(m, func(in protoreflect.Message, field protoreflect.FieldDescriptor) {
		if learn && !passing.MatchString(string(field.FullName())) {
			t.Fields[field.FullName()] = true
		}
		if !t.Fields[field.FullName()] {
			in.Clear(field)
		}
	})
	return must(proto.MarshalOptions{Deterministic: true}.Marshal(m))
}

// transcribe returns the transcript of the unary calls that ask makes, one at a time.
func (f *fixture) transcribe(ask func(*fixture)) transcript {
	t := transcript{Fields: map[protoreflect.FullName]bool{}}
	through, own := *f, *f.store
	own.Client = must(client.New(client.Config{Address: f.config.GRPC.Addr().String(), Token: token, Tries: 1}, grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, req, reply, conn, options...)
			x := exchange{Method: method, Request: must(proto.Marshal(req.(proto.Message)))}
			if err == nil {
				x.Reply = t.encode(reply.(proto.Message), true)
			} else {
				f.NotNil(client.Failure(err), "%v", err)
				x.Failure = t.encode(client.Failure(err), true)
			}
			t.Calls = append(t.Calls, x)
			return err
		})))
	defer own.Close()
	through.store = &own
	ask(&through)
	return t
}

// answersAs makes the calls of a transcript again.
func (f *fixture) answersAs(t transcript) {
	conn, ctx := f.stock(), metadata.AppendToOutgoingContext(f.ctx, "authorization", "Bearer "+token)
	decode := func(of protoreflect.MessageDescriptor, encoded []byte) proto.Message {
		m := must(protoregistry.GlobalTypes.FindMessageByName(of.FullName())).New().Interface()
		f.NoError(proto.Unmarshal(encoded, m))
		return m
	}
	f.NotEmpty(t.Calls)
	for _, x := range t.Calls {
		name := protoreflect.FullName(strings.ReplaceAll(x.Method[1:], "/", "."))
		method := must(protoregistry.GlobalFiles.FindDescriptorByName(name)).(protoreflect.MethodDescriptor)
		got, want := decode(method.Output(), nil), x.Reply
		err := conn.Invoke(ctx, x.Method, decode(method.Input(), x.Request), got)
		if x.Failure == nil {
			f.NoError(err, x.Method)
		} else {
			f.NotNil(client.Failure(err), "%s: %v", x.Method, err)
			got, want = client.Failure(err), x.Failure
		}
		of := got.ProtoReflect().Descriptor()
		f.same(decode(of, want), decode(of, t.encode(got, false)))
	}
}
