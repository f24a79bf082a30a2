package app_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// tablesByOwner has the one package in internal that may write each table.
var tablesByOwner = map[string]string{
	"account":            "accounts",
	"archive/entry":      "archive_entries renditions",
	"auth/grant":         "grants",
	"auth/signin":        "sessions",
	"catalog":            "documents revisions operations rejections objects placements object_references events",
	"feed":               "feed feed_heads purged_rules",
	"job":                "jobs job_items job_results job_failures",
	"maintenance":        "strays",
	"projection/link":    "links",
	"projection/listing": "entries postings",
	"purge":              "purges",
	"retention":          "holds retentions",
	"search":             "search_indexes search_texts search_segments search_blocks",
	"storage/drive":      "stacks drives",
	"validation/policy":  "policies",
	"validation/schema":  "schemas schema_types",
}

type sourceFile struct {
	*ast.File
	// path is relative to the repository.
	path string
}

// parseSources returns the server's source files, without tests and their helpers.
func parseSources(t *testing.T) (files []sourceFile) {
	repository := os.DirFS("../..")
	for _, root := range []string{"internal", "api", "activities", "workflows", "worker", "cmd"} {
		require.NoError(t, fs.WalkDir(repository, root, func(name string, _ fs.DirEntry, err error) error {
			isTest := strings.HasSuffix(name, "_test.go") || strings.HasSuffix(path.Dir(name), "test")
			if err != nil || path.Ext(name) != ".go" || isTest {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, apptest.Must(fs.ReadFile(repository, name)), parser.SkipObjectResolution)
			files = append(files, sourceFile{file, name})
			return err
		}))
	}
	return files
}

// joinLiterals returns the string literals under node, in order.
func joinLiterals(node ast.Node) string {
	var text strings.Builder
	for n := range ast.Preorder(node) {
		if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text.WriteString(apptest.Must(strconv.Unquote(literal.Value)) + ";")
		}
	}
	return text.String()
}

var writeStatement = regexp.MustCompile(`\b(?:INSERT\s+INTO|UPDATE|DELETE\s+FROM|TRUNCATE|MERGE\s+INTO)\s+([a-z_]+)`)

func TestOnlyItsOwnerWritesATable(t *testing.T) {
	owners, writers := map[string][]string{}, map[string][]string{}
	for owner, tables := range tablesByOwner {
		for table := range strings.FieldsSeq(tables) {
			owners[table] = append(owners[table], "internal/"+owner)
		}
	}
	for _, file := range parseSources(t) {
		for _, match := range writeStatement.FindAllStringSubmatch(joinLiterals(file.File), -1) {
			if table := match[1]; !slices.Contains(writers[table], path.Dir(file.path)) {
				writers[table] = append(writers[table], path.Dir(file.path))
			}
		}
	}
	require.Equal(t, owners, writers)

	var tables []string
	require.NoError(t, pgtest.Open(t).Query(t.Context(), postgres.Into(&tables),
		`SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^(goose|schema_migrations)'`))
	require.ElementsMatch(t, tables, slices.Collect(maps.Keys(owners)))
}

// DB.Query runs without the settings that make a write durable and a lock sound.
func TestNoWriteRunsOutsideATransaction(t *testing.T) {
	queryCount := 0
	for _, file := range parseSources(t) {
		for node := range ast.Preorder(file.File) {
			call, isCall := node.(*ast.CallExpr)
			if isCall && strings.HasSuffix(types.ExprString(call.Fun), "db.Query") {
				queryCount++
				require.NotRegexp(t, `\b(INSERT|UPDATE|DELETE|FOR SHARE)\b|pg_advisory`, joinLiterals(call), file.path)
			}
		}
	}
	require.Positive(t, queryCount)
}

// A service is a type whose constructor takes the database or another service. Only App may expose one in a field.
func TestServicesKeepTheirDependenciesPrivate(t *testing.T) {
	files := parseSources(t)
	qualify := func(file sourceFile, expression ast.Expr) string {
		name := strings.TrimPrefix(types.ExprString(expression), "*")
		if strings.Contains(name, ".") {
			return name
		}
		return file.Name.Name + "." + name
	}
	services, hasMethods := map[string]bool{"postgres.DB": true}, map[string]bool{}
	for serviceCount := 0; serviceCount < len(services); {
		serviceCount = len(services)
		for _, file := range files {
			isService := func(field *ast.Field) bool { return services[qualify(file, field.Type)] }
			for _, declaration := range file.Decls {
				switch function, _ := declaration.(*ast.FuncDecl); {
				case function == nil:
				case function.Recv != nil:
					hasMethods[qualify(file, function.Recv.List[0].Type)] = true
				case constructorName.MatchString(function.Name.Name) && slices.ContainsFunc(function.Type.Params.List, isService):
					services[qualify(file, function.Type.Results.List[0].Type)] = true
				}
			}
		}
	}
	require.True(t, services["purge.Purger"] && services["object.Store"])

	var exposed []string
	for _, file := range files {
		for node := range ast.Preorder(file.File) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType || !hasMethods[qualify(file, spec.Name)] || qualify(file, spec.Name) == "app.App" {
				continue
			}
			structure, isStruct := spec.Type.(*ast.StructType)
			for i := 0; isStruct && i < len(structure.Fields.List); i++ {
				field := structure.Fields.List[i]
				isExported := spec.Name.IsExported() && (field.Names == nil || field.Names[0].IsExported())
				if isExported && services[qualify(file, field.Type)] {
					exposed = append(exposed, qualify(file, spec.Name)+" exposes "+qualify(file, field.Type))
				}
			}
		}
	}
	require.Empty(t, exposed)
}

var constructorName = regexp.MustCompile(`^(New|Open)`)

func TestInternalHasAtMostTwentyPackages(t *testing.T) {
	require.LessOrEqual(t, len(apptest.Must(os.ReadDir(".."))), 20)
}
