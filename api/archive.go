package api

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/archive"
	"github.com/docket/docket/internal/archive/processing"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

type archiveService struct {
	archivev1.UnimplementedArchiveServiceServer
	authorizer
	archives  *archive.Store
	processor *processing.Service
	isBounded bool
}

// NewArchiveService returns the gRPC service of that name. With isBounded it neither streams nor bridges.
func NewArchiveService(
	accounts *account.Store, archives *archive.Store, processor *processing.Service, isBounded bool,
) transport.Service {
	return transport.Service{
		Description: &archivev1.ArchiveService_ServiceDesc,
		Implementation: &archiveService{
			accounts: accounts, archives: archives, processor: processor, isBounded: isBounded,
		},
	}
}

// checkProfile refuses a feature that the bounded profile leaves out, if isUsed.
func (s *archiveService) checkProfile(feature string, isUsed bool) error {
	if s.isBounded && isUsed {
		return errs.New(repov2.Reason_NOT_IN_PROFILE, "this host runs the bounded archive profile, which has no %s", feature)
	}
	return nil
}

func (s *archiveService) CreateArchive(ctx context.Context, req *archivev1.CreateArchiveRequest) (*archivev1.CreateArchiveResponse, error) {
	if err := cmp.Or(s.requireOperator(ctx, req.GetArchive().GetAccountId()), s.checkProfile("auto_bridge", req.GetArchive().GetAutoBridge())); err != nil {
		return nil, err
	}
	archive, err := s.archives.Create(ctx, req.GetArchive())
	return &archivev1.CreateArchiveResponse{Archive: archive}, err
}

func (s *archiveService) UpdateArchive(ctx context.Context, req *archivev1.UpdateArchiveRequest) (*archivev1.UpdateArchiveResponse, error) {
	if err := cmp.Or(s.requireOperator(ctx, req.GetAccountId()), s.checkProfile("auto_bridge", req.GetAutoBridge())); err != nil {
		return nil, err
	}
	archive, err := s.archives.Update(ctx, req)
	return &archivev1.UpdateArchiveResponse{Archive: archive}, err
}

func (s *archiveService) GetArchive(ctx context.Context, req *archivev1.GetArchiveRequest) (*archivev1.GetArchiveResponse, error) {
	archive, err := s.archives.Get(ctx, transport.GetCaller(ctx), req.GetAccountId(), req.GetArchive())
	return &archivev1.GetArchiveResponse{Archive: archive}, err
}

func (s *archiveService) ListArchives(ctx context.Context, req *archivev1.ListArchivesRequest) (*archivev1.ListArchivesResponse, error) {
	if err := s.requireAccount(ctx, req.GetAccountId()); err != nil {
		return nil, err
	}
	return s.archives.List(ctx, transport.GetCaller(ctx), req)
}

func (s *archiveService) GetArchiveStats(ctx context.Context, req *archivev1.GetArchiveStatsRequest) (*archivev1.GetArchiveStatsResponse, error) {
	return s.archives.GetStats(ctx, transport.GetCaller(ctx), req)
}

func (s *archiveService) PutEntry(ctx context.Context, req *archivev1.PutEntryRequest) (*archivev1.PutEntryResponse, error) {
	replies, failures := s.archives.Put(ctx, transport.GetCaller(ctx), req)
	return replies[0], failures[0]
}

func (s *archiveService) PutEntries(ctx context.Context, req *archivev1.PutEntriesRequest) (*archivev1.PutEntriesResponse, error) {
	all := &archivev1.PutEntriesResponse{}
	replies, failures := s.archives.Put(ctx, transport.GetCaller(ctx), req.GetEntries()...)
	for i, reply := range replies {
		result := &archivev1.PutEntryResult{Result: &archivev1.PutEntryResult_Put{Put: reply}}
		if all.Results = append(all.Results, result); failures[i] != nil {
			result.Result = &archivev1.PutEntryResult_Error{Error: transport.GetCall(ctx).RecordFailure(transport.GetSubject(req.GetEntries()[i]), failures[i])}
		} else {
			transport.GetCall(ctx).RecordReply(reply)
		}
	}
	return all, nil
}

func (s *archiveService) UploadRendition(stream archivev1.ArchiveService_UploadRenditionServer) error {
	if err := s.checkProfile("UploadRendition", true); err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if first.GetHeader() == nil {
		return errNoHeader
	}
	frame := &archivev1.UploadRenditionRequest{}
	body := newUploadStream(stream, frame, func() (bool, *repov2.UploadTrailer) {
		if sum, last := frame.GetFrame().(*archivev1.UploadRenditionRequest_Sha256); last {
			return false, &repov2.UploadTrailer{Checksum: sum.Sha256}
		}
		return frame.GetHeader() != nil, nil
	})
	defer body.receiver.Close()
	reply, err := s.archives.Upload(stream.Context(), transport.GetCaller(stream.Context()), first.GetHeader(), body)
	if err != nil {
		return err
	}
	return stream.SendAndClose(reply)
}

func (s *archiveService) GetEntry(ctx context.Context, req *archivev1.GetEntryRequest) (*archivev1.GetEntryResponse, error) {
	return s.archives.GetEntry(ctx, transport.GetCaller(ctx), req)
}

func (s *archiveService) GetEntryManifest(ctx context.Context, req *archivev1.GetEntryManifestRequest) (*archivev1.GetEntryManifestResponse, error) {
	version, err := s.archives.GetManifest(ctx, transport.GetCaller(ctx), req.GetAddress(), req.GetVersion())
	return &archivev1.GetEntryManifestResponse{Manifest: version.EntryManifest}, err
}

func (s *archiveService) ReadRendition(req *archivev1.ReadRenditionRequest, stream archivev1.ArchiveService_ReadRenditionServer) error {
	if err := s.checkProfile("ReadRendition", true); err != nil {
		return err
	}
	return s.archives.StreamRendition(stream.Context(), transport.GetCaller(stream.Context()), req, stream.Send)
}

func (s *archiveService) ListEntries(ctx context.Context, req *archivev1.ListEntriesRequest) (*archivev1.ListEntriesResponse, error) {
	return s.archives.ListEntries(ctx, transport.GetCaller(ctx), req)
}

func (s *archiveService) ListVersions(ctx context.Context, req *archivev1.ListVersionsRequest) (*archivev1.ListVersionsResponse, error) {
	return s.archives.ListVersions(ctx, transport.GetCaller(ctx), req)
}

func (s *archiveService) ClassifyEntry(ctx context.Context, req *archivev1.ClassifyEntryRequest) (*archivev1.ClassifyEntryResponse, error) {
	return s.processor.Classify(ctx, transport.GetCaller(ctx), req)
}

func (s *archiveService) BridgeEntry(ctx context.Context, req *archivev1.BridgeEntryRequest) (*archivev1.BridgeEntryResponse, error) {
	if err := s.checkProfile("BridgeEntry", true); err != nil {
		return nil, err
	}
	return s.processor.Bridge(ctx, transport.GetCaller(ctx), req)
}

type archiveMutationService struct {
	archivev1.UnimplementedArchiveMutationServiceServer
	archives *archive.Store
}

// NewArchiveMutationService returns the gRPC service of that name.
func NewArchiveMutationService(archives *archive.Store) transport.Service {
	return transport.Service{
		Description:    &archivev1.ArchiveMutationService_ServiceDesc,
		Implementation: &archiveMutationService{archives: archives},
	}
}

func (s *archiveMutationService) DeleteEntry(ctx context.Context, req *archivev1.DeleteEntryRequest) (*archivev1.DeleteEntryResponse, error) {
	return s.archives.Delete(ctx, transport.GetCaller(ctx), req)
}

func (s *archiveMutationService) DeleteRendition(ctx context.Context, req *archivev1.DeleteRenditionRequest) (*archivev1.DeleteRenditionResponse, error) {
	return nil, s.archives.RejectRemoval(ctx, transport.GetCaller(ctx), "DeleteRendition", req)
}

func (s *archiveMutationService) PruneVersions(ctx context.Context, req *archivev1.PruneVersionsRequest) (*archivev1.PruneVersionsResponse, error) {
	return nil, s.archives.RejectRemoval(ctx, transport.GetCaller(ctx), "PruneVersions", req)
}

func (s *archiveMutationService) GetArchiveMutation(ctx context.Context, req *archivev1.GetArchiveMutationRequest) (*archivev1.GetArchiveMutationResponse, error) {
	outcome, err := s.archives.GetMutation(ctx, transport.GetCaller(ctx), catalog.Key{Account: req.GetAccountId(), OperationID: req.GetOperationId()})
	addCodes(outcome)
	return &archivev1.GetArchiveMutationResponse{Outcome: outcome}, err
}
