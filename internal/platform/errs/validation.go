package errs

import (
	"errors"
	"fmt"
	"strings"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// NewViolation returns an error that lists violations, and quotes the first.
func NewViolation(reason repov2.Reason, violations []*repov2.Violation) *Error {
	first, more := violations[0], ""
	if len(violations) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(violations)-1)
	}
	violations = violations[:min(len(violations), MaxViolations)]
	for _, v := range violations {
		v.FieldPath, v.RuleId, v.Message = Truncate(v.FieldPath, maxViolation), Truncate(v.RuleId, maxViolation), Truncate(v.Message, maxViolation)
	}
	err := New(reason, "%s [%s]%s", strings.TrimPrefix(first.GetFieldPath()+": "+first.GetMessage(), ": "), first.GetRuleId(), more)
	err.Item.Violations = violations
	return err
}

// FindViolations returns the rules that the message at path breaks. Of a large
// message it returns only the first, since each costs hundreds of bytes and every
// byte may break one. An error means that a rule could not be evaluated.
func FindViolations(path string, message proto.Message, validate func(...protovalidate.ValidationOption) error) ([]*repov2.Violation, error) {
	const listedInFull = 32 << 10
	err := validate(protovalidate.WithFailFast())
	if err != nil && proto.Size(message) <= listedInFull {
		err = validate()
	}
	invalid, ok := errors.AsType[*protovalidate.ValidationError](err)
	if !ok {
		return nil, err
	}
	violations := make([]*repov2.Violation, len(invalid.Violations))
	for i, v := range invalid.Violations {
		violations[i] = &repov2.Violation{
			FieldPath: strings.Trim(path+"."+protovalidate.FieldPathString(v.Proto.GetField()), "."),
			RuleId:    v.Proto.GetRuleId(),
			Message:   v.Proto.GetMessage(),
		}
	}
	return violations, nil
}

// FindRequestViolations is FindViolations for a message of the contract.
func FindRequestViolations(path string, message proto.Message) ([]*repov2.Violation, error) {
	return FindViolations(path, message, func(options ...protovalidate.ValidationOption) error {
		return protovalidate.Validate(message, options...)
	})
}

// Validate checks a request against its buf.validate rules.
func Validate(request proto.Message) error {
	violations, err := FindRequestViolations("", request)
	if len(violations) > 0 {
		return NewViolation(repov2.Reason_MALFORMED_REQUEST, violations)
	}
	return err
}
