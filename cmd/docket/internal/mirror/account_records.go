package mirror

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/cmd/docket/internal/ocfl"
	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/platform/frames"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// The ledger is the object of all that is not a revision. It has one version, which is replaced, so that nothing outlives a purge in an older one.

var (
	kinds           = (&docketv1.AccountRecord{}).ProtoReflect().Descriptor().Oneofs().Get(0)
	errElsewhere    = errors.New("export to another folder")
	errOtherAccount = fmt.Errorf("the folder is the export of another account, or of its namesake in another store; %w", errElsewhere)
)

func schemaPath(sha256 string) string { return "schemas/" + safeName(sha256) + ".binpb" }

func linesPath(kind protoreflect.FieldDescriptor) string { return string(kind.Name()) + ".jsonl" }

// exportAccountRecords writes the ledger anew, unless that changes nothing, and removes the documents that it shows to be purged.
func (r *run) exportAccountRecords(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.Transfers.ExportAccount(ctx, &docketv1.ExportAccountRequest{AccountId: r.tally.Account})
	if err != nil {
		return err
	}
	old, lost, err := r.readAccountRecords()
	if err != nil {
		return err
	}
	draft := r.root.Draft(ledgerID, nil)
	defer draft.Abandon()
	var pending []*docketv1.AccountRecord
	// peek returns the kind of the next record, or nil at the end.
	peek := func() protoreflect.FieldDescriptor {
		for len(pending) == 0 && err == nil {
			var reply *docketv1.ExportAccountResponse
			reply, err = stream.Recv()
			pending = reply.GetRecords()
		}
		if len(pending) == 0 {
			return nil
		}
		return pending[0].ProtoReflect().WhichOneof(kinds)
	}
	for kind := peek(); kind != nil; kind = peek() {
		if _, err := draft.Add(linesPath(kind), &frames.Body{Next: func() ([]byte, error) {
			if peek() != kind {
				return nil, io.EOF
			}
			record := pending[0]
			pending = pending[1:]
			delete(lost, lasting(record))
			if err := r.applyRecord(record, old, draft); err != nil {
				return nil, err
			}
			return encode(record.ProtoReflect().Get(kind).Message().Interface(), false)
		}}); err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	for _, kind := range lost {
		return fmt.Errorf("the folder has %s that the store lacks, which has been restored to an earlier time or is not fully imported; %w", kind, errElsewhere)
	}
	own, err := proto.MarshalOptions{Deterministic: true}.Marshal(descriptors.Closure(kinds.ParentFile(), archivev1.File_ai_protomolt_proto_repo_archive_v1_renditions_proto))
	if err == nil {
		_, err = draft.Add(schemaPath("docket"), bytes.NewReader(own))
	}
	draft.EndVersion(time.Now().UTC(), "docket export", "The account's records")
	if err != nil || (old != nil && maps.EqualFunc(old.Manifest, draft.Manifest, slices.Equal) && old.Verify() == nil) {
		return err
	}
	// Nothing can be imported without a ledger, so the old one stays until the new one is on the disk.
	return draft.CommitSynced()
}

// readAccountRecords returns any that the folder has, with the kind of each record that must not get lost. One that is damaged is replaced.
func (r *run) readAccountRecords() (*ocfl.Object, map[[sha256.Size]byte]protoreflect.Name, error) {
	old, _ := ocfl.Read(r.root.GetDirectory(ledgerID))
	if _, err := identityIn(old); err != nil {
		for directory, err := range r.listDocumentDirectories() {
			if err != nil {
				return nil, nil, err
			}
			if o, _ := ocfl.Read(directory); o != nil && !strings.HasPrefix(o.ID, "docket:"+url.PathEscape(r.tally.Account)+"/") {
				return nil, nil, errOtherAccount
			} else if o != nil {
				break
			}
		}
		return nil, nil, nil
	}
	kept := map[[sha256.Size]byte]protoreflect.Name{}
	for _, name := range []protoreflect.Name{"schemas", "types", "policies", "purged_revisions", "holds", "retentions", "purges"} {
		for record, err := range recordsIn(old, kinds.Fields().ByName(name)) {
			if err != nil {
				return old, nil, nil
			}
			kept[lasting(record)] = name
		}
	}
	return old, kept, nil
}

// lasting returns a digest of what never changes in a record.
func lasting(record *docketv1.AccountRecord) [sha256.Size]byte {
	var fixed proto.Message = record
	if h := record.GetHolds(); h != nil {
		fixed = &docketv1.Hold{Address: h.GetAddress(), Matching: h.GetMatching(), Name: h.GetName(), PlacedAt: h.GetPlacedAt()}
	} else if record.GetRetentions() != nil {
		fixed = record.GetRetentions().GetAddress()
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(fixed) // it has just been decoded
	return sha256.Sum256(encoded)
}

// applyRecord does what a record calls for beside its line.
func (r *run) applyRecord(record *docketv1.AccountRecord, old *ocfl.Object, draft *ocfl.Draft) error {
	switch kind := record.GetKind().(type) {
	case *docketv1.AccountRecord_Account:
		if before, err := identityIn(old); err == nil && (before.GetAccountId() != kind.Account.GetAccountId() || !proto.Equal(before.GetCreatedAt(), kind.Account.GetCreatedAt())) {
			return errOtherAccount
		}
	case *docketv1.AccountRecord_Schemas:
		digest, err := draft.Add(schemaPath(kind.Schemas.GetSha256()), bytes.NewReader(kind.Schemas.GetDescriptorSet()))
		if kind.Schemas.DescriptorSet = nil; err == nil && digest != kind.Schemas.GetSha256() {
			return fmt.Errorf("the schema %s fails its SHA-256", kind.Schemas.GetSha256())
		}
		return err
	case *docketv1.AccountRecord_PurgedRevisions:
		a := kind.PurgedRevisions.GetAccession()
		if h, err := readHistory(r.root.GetDirectory(formatObjectID(a.GetAddress()))); err != nil || (h.last > 0 && h.first <= a.GetRevision()) {
			r.count(func(t *Summary) { t.Removed++ })
			return r.root.Remove(formatObjectID(a.GetAddress()))
		}
	}
	return nil
}

func identityIn(ledger *ocfl.Object) (*docketv1.AccountIdentity, error) {
	if ledger == nil {
		return nil, errors.New("it has no object " + ledgerID)
	}
	identity := &docketv1.AccountIdentity{}
	line, err := ledger.ReadFile(ledger.Version(1).Digest(linesPath(kinds.Fields().Get(0))))
	return identity, cmp.Or(err, protojson.Unmarshal(line, identity))
}

func recordsIn(ledger *ocfl.Object, kind protoreflect.FieldDescriptor) iter.Seq2[*docketv1.AccountRecord, error] {
	return func(yield func(*docketv1.AccountRecord, error) bool) {
		digest := ledger.Version(1).Digest(linesPath(kind))
		if digest == "" {
			return
		}
		from, into := io.Pipe()
		defer from.Close()
		go func() { into.CloseWithError(ledger.Copy(into, digest)) }()
		for lines := json.NewDecoder(from); ; {
			var line json.RawMessage
			record, err := &docketv1.AccountRecord{}, lines.Decode(&line)
			if errors.Is(err, io.EOF) {
				return
			} else if err == nil {
				err = protojson.Unmarshal(line, record.ProtoReflect().Mutable(kind).Message().Interface())
			}
			if schema := record.GetSchemas(); err == nil && schema != nil {
				schema.DescriptorSet, err = ledger.ReadFile(schema.GetSha256())
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}
