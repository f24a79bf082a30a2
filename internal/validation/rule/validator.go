package rule

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Validator runs the buf.validate rules of one schema. protovalidate has no cost limit, so each
// rule that loops is rehearsed under one, just before its turn. A rule that does not loop reads its value a fixed number of times.
type Validator struct {
	protovalidate.Validator
	types *dynamicpb.Types
	env   func() (*cel.Env, error)
	// loops maps a message's or a field's descriptor to its []loop.
	loops sync.Map
}

// loop is a rule with a comprehension.
type loop struct {
	program cel.Program
	on      operand
	// rule and rules are the variables of a predefined rule.
	rule, rules protoreflect.Value
}

// operand says what a field's rule takes as this.
type operand int

const (
	whole operand = iota
	items
	keys
)

// NewValidator returns the validator of a schema.
func NewValidator(files *protoregistry.Files, types *dynamicpb.Types) (*Validator, error) {
	plain, err := protovalidate.New(protovalidate.WithExtensionTypeResolver(types))
	return &Validator{Validator: plain, types: types, env: sync.OnceValues(func() (*cel.Env, error) {
		return newEnv(cel.TypeDescs(files))
	})}, err
}

// FindViolations is errs.FindViolations within a budget. Once that is spent, they mean nothing.
func (v *Validator) FindViolations(budget *Budget, path string, message proto.Message) ([]*repov2.Violation, error) {
	before := budget.spent
	return errs.FindViolations(path, message, func(options ...protovalidate.ValidationOption) error {
		budget.spent = before
		return v.Validate(message, append(options, protovalidate.WithFilter(protovalidate.FilterFunc(func(at protoreflect.Message, about protoreflect.Descriptor) bool {
			for _, l := range v.findLoops(about) {
				v.checkCost(budget, l, at, about)
			}
			return budget.spent <= budget.Limit
		})))...)
	})
}

func (v *Validator) checkCost(budget *Budget, l loop, message protoreflect.Message, about protoreflect.Descriptor) {
	variables := map[string]any{"now": time.Now()}
	if l.rule.IsValid() {
		variables["rule"], variables["rules"] = fieldValue(l.rule, v.unpack), fieldValue(l.rules, v.unpack)
	}
	run := func(this ref.Val) {
		if variables["this"] = this; budget.spent <= budget.Limit {
			_, _ = budget.run(l.program, variables) // protovalidate words the result
		}
	}
	switch field, isField := about.(protoreflect.FieldDescriptor); {
	case !isField:
		run(messageValue(message, v.unpack))
	case l.on == whole:
		run(fieldValue(message.Get(field), v.unpack))
	case field.IsList():
		for _, item := range listValues(message.Get(field).List(), v.unpack) {
			run(item)
		}
	case field.IsMap():
		for key, value := range message.Get(field).Map().Range {
			if l.on == keys {
				value = key.Value()
			}
			run(elementValue(value, v.unpack))
		}
	}
}

func (v *Validator) unpack(packed protoreflect.Message) protoreflect.Message {
	url, value := descriptors.Packed(packed)
	inner, _ := descriptors.Unpack(v.types, descriptors.TypeName(url), value)
	return inner
}

func (v *Validator) findLoops(about protoreflect.Descriptor) []loop {
	if known, ok := v.loops.Load(about); ok {
		return known.([]loop)
	}
	var loops []loop
	switch about := about.(type) {
	case protoreflect.MessageDescriptor:
		rules, _ := protovalidate.ResolveMessageRules(about)
		loops = v.compile(loop{}, rules.GetCel(), rules.GetCelExpression())
	case protoreflect.FieldDescriptor:
		rules, _ := protovalidate.ResolveFieldRules(about)
		loops = slices.Concat(v.fieldLoops(whole, rules), v.fieldLoops(keys, rules.GetMap().GetKeys()),
			v.fieldLoops(items, cmp.Or(rules.GetRepeated().GetItems(), rules.GetMap().GetValues())))
	}
	v.loops.Store(about, loops)
	return loops
}

func (v *Validator) fieldLoops(on operand, stated *validate.FieldRules) []loop {
	if stated == nil || stated.GetIgnore() == validate.Ignore_IGNORE_ALWAYS {
		return nil
	}
	loops := v.compile(loop{on: on}, stated.GetCel(), stated.GetCelExpression())
	// A schema's predefined rules are extensions, which show only once they are decoded with its types.
	encoded, _ := proto.Marshal(stated)
	rules := &validate.FieldRules{}
	_ = proto.UnmarshalOptions{Resolver: v.types}.Unmarshal(encoded, rules) // protovalidate reports what does not decode
	for kind, ofKind := range rules.ProtoReflect().Range {
		if kind.ContainingOneof() == nil || kind.Message() == nil {
			continue
		}
		for field, value := range ofKind.Message().Range {
			if predefined, _ := protovalidate.ResolvePredefinedRules(field); field.IsExtension() {
				loops = append(loops, v.compile(loop{on: on, rule: value, rules: ofKind}, predefined.GetCel(), nil)...)
			}
		}
	}
	return loops
}

// compile passes over what does not compile, which protovalidate will not run either.
func (v *Validator) compile(like loop, rules []*validate.Rule, expressions []string) (loops []loop) {
	expressions = slices.Clone(expressions)
	for _, rule := range rules {
		expressions = append(expressions, rule.GetExpression())
	}
	for _, expression := range expressions {
		env, err := v.env()
		if err != nil {
			return nil
		}
		if program, looping, err := addCostTracking(env, expression); err == nil && looping {
			like.program = program
			loops = append(loops, like)
		}
	}
	return loops
}
