package transport

import (
	"net/http"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	errorDomain = "docket"
	retryDelay  = 250 * time.Millisecond
	// statusClientClosed is what proxies log for a caller that went away.
	statusClientClosed = 499
)

// statuses is the one place where a reason gets its gRPC code and its HTTP status.
var statuses = map[repov2.Reason]struct {
	grpc codes.Code
	http int
}{
	repov2.Reason_MALFORMED_REQUEST:      {codes.InvalidArgument, http.StatusBadRequest},
	repov2.Reason_LIMIT_EXCEEDED:         {codes.InvalidArgument, http.StatusRequestEntityTooLarge},
	repov2.Reason_RANGE_NOT_SATISFIABLE:  {codes.OutOfRange, http.StatusRequestedRangeNotSatisfiable},
	repov2.Reason_UNAUTHENTICATED:        {codes.Unauthenticated, http.StatusUnauthorized},
	repov2.Reason_ACCOUNT_NOT_BOUND:      {codes.PermissionDenied, http.StatusForbidden},
	repov2.Reason_WRITE_DENIED:           {codes.PermissionDenied, http.StatusForbidden},
	repov2.Reason_OPERATOR_ONLY:          {codes.PermissionDenied, http.StatusForbidden},
	repov2.Reason_CROSS_ORIGIN:           {codes.PermissionDenied, http.StatusForbidden},
	repov2.Reason_NOT_FOUND:              {codes.NotFound, http.StatusNotFound},
	repov2.Reason_DOCUMENT_DELETED:       {codes.NotFound, http.StatusNotFound},
	repov2.Reason_ACCOUNT_EXISTS:         {codes.AlreadyExists, http.StatusConflict},
	repov2.Reason_DRIVE_EXISTS:           {codes.AlreadyExists, http.StatusConflict},
	repov2.Reason_DRIVE_UNUSABLE:         {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_OPERATION_ID_REUSED:    {codes.AlreadyExists, http.StatusConflict},
	repov2.Reason_REVISION_CONFLICT:      {codes.Aborted, http.StatusConflict},
	repov2.Reason_WITHDRAWN:              {codes.Aborted, http.StatusConflict},
	repov2.Reason_BUDGET_EXHAUSTED:       {codes.ResourceExhausted, http.StatusTooManyRequests},
	repov2.Reason_UNAVAILABLE:            {codes.Unavailable, http.StatusServiceUnavailable},
	repov2.Reason_OUTCOME_UNKNOWN:        {codes.Unavailable, http.StatusServiceUnavailable},
	repov2.Reason_CANCELLED:              {codes.Canceled, statusClientClosed},
	repov2.Reason_DATA_LOSS:              {codes.DataLoss, http.StatusInternalServerError},
	repov2.Reason_INTERNAL:               {codes.Internal, http.StatusInternalServerError},
	repov2.Reason_VALIDATION_FAILED:      {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_SCHEMA_MISSING:         {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_INVALID_BYTES:          {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_UPLOAD_MISMATCH:        {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_SOURCE_NOT_FOUND:       {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_SOURCE_PURGED:          {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_OPAQUE_NOT_ALLOWED:     {codes.PermissionDenied, http.StatusForbidden},
	repov2.Reason_OPAQUE_UNOWNED:         {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_OPAQUE_CONTENT:         {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_SEGMENTATION_MISMATCH:  {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_LINK_TARGET_NOT_FOUND:  {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_LINK_TARGET_TYPE:       {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_POLICY_REFUSED:         {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_ARCHIVE_EXISTS:         {codes.AlreadyExists, http.StatusConflict},
	repov2.Reason_VERSION_NOT_SERVED:     {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_AMBIGUOUS_RETRY:        {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_NO_FORMAT:              {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_RETENTION_FORBIDS:      {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_ORIGINAL_CHANGED:       {codes.Aborted, http.StatusConflict},
	repov2.Reason_NOT_IN_PROFILE:         {codes.Unimplemented, http.StatusNotImplemented},
	repov2.Reason_PURGE_DENIED:           {codes.PermissionDenied, http.StatusForbidden},
	repov2.Reason_NOT_DELETED:            {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_ON_HOLD:                {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_UNDER_RETENTION:        {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_SCHEMA_INCOMPATIBLE:    {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_DOCUMENT_LINKED:        {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_ACKNOWLEDGEMENT_NEEDED: {codes.FailedPrecondition, http.StatusUnprocessableEntity},
	repov2.Reason_HISTORY_DIFFERS:        {codes.AlreadyExists, http.StatusConflict},
	repov2.Reason_SCHEME_NOT_MOUNTED:     {codes.FailedPrecondition, http.StatusUnprocessableEntity},
}

// SetCode sets the gRPC status code of item, which may be nil, from its reason.
func SetCode(item *repov2.ItemError) *repov2.ItemError {
	if item != nil {
		item.Code = int32(statuses[item.GetReason()].grpc)
	}
	return item
}

// newGRPCError returns the status for a failure's item, or the error if it has none.
func newGRPCError(item *repov2.ItemError, err error) error {
	if item == nil {
		return err // nil, or gRPC's own
	}
	// A status travels in the trailers, of which stock clients take 8 KiB. The message is in there several times.
	capacity := 5000 - 4*len(item.GetMessage())
	for i, violation := range item.GetViolations() {
		if capacity -= proto.Size(violation); capacity < 0 && i > 0 {
			item.Violations = item.Violations[:i]
			break
		}
	}
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Reason: item.GetReason().String(), Domain: errorDomain}, item}
	if item.GetReason() == repov2.Reason_BUDGET_EXHAUSTED {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(retryDelay)})
	}
	plain := status.New(codes.Code(item.GetCode()), item.GetMessage())
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed.Err()
	}
	return plain.Err()
}
