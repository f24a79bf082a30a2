package rule

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// typeName is the function that names the type in an Any.
const typeName = "typeName"

var documentEnv = sync.OnceValues(func() (*cel.Env, error) {
	kind := (&repov2.Document{}).ProtoReflect().Descriptor().FullName()
	return newEnv(cel.Variable("this", cel.ObjectType(string(kind))),
		cel.Function(typeName, cel.Overload("type_name", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(func(value ref.Val) ref.Val {
			if message, ok := value.(*object); ok {
				return types.String(message.typeName())
			}
			return types.String("")
		}))))
})

// Rule is a policy's rule, compiled.
type Rule struct {
	stated  *repov2.PolicyRule
	program cel.Program
}

// Compile checks a rule against the fields of a Document. Those inside an Any are known only once there is content.
func Compile(stated *repov2.PolicyRule) (Rule, error) {
	env, err := documentEnv()
	if err != nil {
		return Rule{}, err
	}
	checked, issues := env.Compile(stated.GetExpression())
	if err := issues.Err(); err != nil {
		return Rule{}, err
	}
	if gives := checked.OutputType(); !gives.IsAssignableType(cel.BoolType) && !gives.IsAssignableType(cel.StringType) {
		return Rule{}, fmt.Errorf("it gives %s, and must give a bool or a string", gives)
	}
	program, _, err := addCostTracking(env, stated.GetExpression())
	return Rule{stated, program}, err
}

// Part is one part of a revision.
type Part struct {
	Content *repov2.Document
	Unpack  Unpack
}

// Check returns the rules that a revision breaks. It asks for a kind of part only when a rule reads one of its fields.
func Check(budget *Budget, rules []Rule, docID string, parts func(repov2.DocumentPart) []Part) (violations []*repov2.Violation) {
	variables := map[string]any{"this": documentValue(docID, parts), "now": time.Now()}
	for _, rule := range rules {
		if budget.Err() != nil {
			break
		}
		if message := rule.evaluate(budget.run(rule.program, variables)); message != "" {
			violations = append(violations, &repov2.Violation{RuleId: rule.stated.GetId(), Message: message})
		}
	}
	return violations
}

// evaluate returns what is wrong, or "". A rule that cannot be evaluated has not passed.
func (r Rule) evaluate(result ref.Val, err error) string {
	if err != nil {
		return "the rule cannot be evaluated on this document: " + err.Error()
	}
	switch result := result.(type) {
	case types.String:
		return string(result)
	case types.Bool:
		if result {
			return ""
		}
		return cmp.Or(r.stated.GetMessage(), "the document breaks this rule of the account's policy")
	}
	return "the rule gives neither a bool nor a string"
}

func documentValue(docID string, parts func(repov2.DocumentPart) []Part) ref.Val {
	only := func(kind repov2.DocumentPart) Part {
		for _, part := range parts(kind) {
			return part
		}
		return Part{}
	}
	from := func(kind repov2.DocumentPart, name protoreflect.Name) func() ref.Val {
		return func() ref.Val {
			part := only(kind)
			return fieldValue(get(part.Content.ProtoReflect(), name), part.Unpack)
		}
	}
	joined := func(kind repov2.DocumentPart, name protoreflect.Name) func() ref.Val {
		return func() ref.Val {
			var all []ref.Val
			for _, part := range parts(kind) {
				all = append(all, listValues(get(part.Content.GetSearchMetadata().ProtoReflect(), name).List(), part.Unpack)...)
			}
			return types.NewRefValList(wellKnown(), all)
		}
	}
	return &object{message: (&repov2.Document{DocId: docID}).ProtoReflect(), elsewhere: map[string]func() ref.Val{
		"ownership": from(document.Core, "ownership"), "structured_data": from(document.Core, "structured_data"),
		"blob_bag": from(document.Blobs, "blob_bag"), "parser_results": from(document.Parsed, "parser_results"),
		"search_metadata": func() ref.Val {
			return &object{message: only(document.Core).Content.GetSearchMetadata().ProtoReflect(), elsewhere: map[string]func() ref.Val{
				"semantic_results": joined(document.Chunks, "semantic_results"), "segmentations": joined(document.Chunks, "segmentations"),
				"embedding_sets": joined(document.Embeddings, "embedding_sets"),
			}}
		},
	}}
}

func get(message protoreflect.Message, name protoreflect.Name) protoreflect.Value {
	return message.Get(message.Descriptor().Fields().ByName(name))
}
