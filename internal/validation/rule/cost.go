// Package rule runs users' CEL within a cost limit: the buf.validate rules of their schemas, and those of their ingest policies.
package rule

import (
	library "buf.build/go/protovalidate/cel"
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"cel.dev/cel-go/parser"

	"github.com/docket/docket/internal/platform/errs"
)

// Budget is what the rules of one save may cost together.
type Budget struct {
	Limit int64
	spent int64
}

// Err returns the refusal of a save that has passed the limit, or nil.
func (b *Budget) Err() error {
	if b.spent <= b.Limit {
		return nil
	}
	return errs.NewLimitExceeded("document: checking its CEL rules costs more than %d steps (DOCKET_MAX_CEL_COST)", b.Limit)
}

func (b *Budget) run(program cel.Program, variables map[string]any) (ref.Val, error) {
	variables[budgetVariable] = costMeter{types.NullValue, b}
	result, _, err := program.Eval(variables)
	return result, err
}

// costMeter carries a budget through an expression.
type costMeter struct {
	ref.Val
	*Budget
}

// No expression can spell these names.
const budgetVariable, payFunction = "@budget", "@pay"

// A price is a number of steps, or one of these, which go by the size of the value.
const (
	perText = -1 - iota
	perList
	perElement
)

// newEnv returns protovalidate's environment, with the function that metered calls.
func newEnv(options ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(append(options, cel.Lib(library.NewLibrary()),
		cel.Function(payFunction, cel.Overload("pay", []*cel.Type{cel.DynType, cel.IntType, cel.DynType}, cel.DynType, cel.FunctionBinding(chargeCost))))...)
}

func chargeCost(args ...ref.Val) ref.Val {
	budget, price, value := args[0].(costMeter), int64(args[1].(types.Int)), args[2]
	if price < 0 {
		price = getValueCost(value, price)
	}
	if budget.spent += price; budget.spent > budget.Limit {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded}) // as CEL's own limit ends an evaluation
	}
	return value
}

func getValueCost(value ref.Val, per int64) int64 {
	const bytesAStep = 32
	switch value := value.(type) {
	case types.String:
		return int64(len(value)) / bytesAStep
	case types.Bytes:
		return int64(len(value)) / bytesAStep
	case *object:
		return int64(value.size()) / bytesAStep
	case traits.Sizer:
		if per == perElement || (per == perList && value.(ref.Val).Type() == types.ListType) {
			return int64(value.Size().(types.Int))
		}
	}
	return 0
}

// addCostTracking plans an expression that pays for each turn of a loop, and for what each call has to read. CEL's
// own cost tracker takes quadratic time over a long list. It also says whether the expression loops. The plan leaves out
// the type check, with whose results CEL would reach into messages behind their values' backs.
func addCostTracking(env *cel.Env, expression string) (program cel.Program, loops bool, err error) {
	parsed, issues := env.Parse(expression)
	if err := issues.Err(); err != nil {
		return nil, false, err
	}
	build := ast.NewExprFactory()
	charge := func(price int64, e ast.Expr) {
		e.SetKindCase(build.NewCall(0, payFunction, build.NewIdent(0, budgetVariable), build.NewLiteral(0, types.Int(price)), build.CopyExpr(e)))
	}
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			loops = true
			charge(listCalls(e.AsComprehension().LoopStep()), e.AsComprehension().LoopCondition())
		case ast.CallKind:
			price, operands := estimateCost(e.AsCall())
			for _, operand := range operands {
				if !free(price, operand) {
					charge(price, operand)
				}
			}
		}
	}))
	program, err = env.Program(parsed)
	return program, loops, err
}

// free says that an operand needs no charge. That includes both sides of a loop's `@result + [item]`:
// CEL appends in place only if it finds this shape, and otherwise builds a chain that takes quadratic time to read.
func free(price int64, operand ast.Expr) bool {
	kind := operand.Kind()
	return kind == ast.LiteralKind || (kind == ast.ListKind && price == perText) || operand.AsIdent() == parser.HiddenAccumulatorName
}

func listCalls(step ast.Expr) (calls int64) {
	ast.PostOrderVisit(step, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.CallKind && e.AsCall().FunctionName() != payFunction {
			calls++
		}
	}))
	return calls
}

// estimateCost returns the operands that a call reads through, and how they are weighed.
func estimateCost(call ast.CallExpr) (int64, []ast.Expr) {
	operands := call.Args()
	// The target of strings.quote is a namespace.
	if call.IsMemberFunction() && call.FunctionName() != "quote" {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	switch call.FunctionName() {
	case operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.NotStrictlyFalse, operators.Index, typeName:
		return 0, nil
	case operators.Equals, operators.NotEquals, overloads.StartsWith, overloads.EndsWith:
		if operands[0].Kind() == ast.LiteralKind || operands[len(operands)-1].Kind() == ast.LiteralKind {
			return 0, nil
		}
	case operators.Add, overloads.Size:
		return perText, operands
	case operators.In:
		return perList, operands
	}
	return perElement, operands
}
