package cache

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// parsePackage parses the package's files, less its tests.
func parsePackage(t *testing.T) (files []*ast.File) {
	names, err := filepath.Glob("*.go")
	must(t, err)
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
			must(t, err)
			files = append(files, file)
		}
	}
	return files
}

// The compiler checks each Toggle in Mitigations. This covers the two ways around
// that: a mitigation with no line there, and a line that is not a Toggle.
func TestEveryMitigationIsInstalled(t *testing.T) {
	listed := map[string]bool{}
	for field := range reflect.TypeFor[Mitigations]().Fields() {
		settings := field.Type.Elem()
		listed[settings.Name()] = true
		for inner := range settings.Fields() {
			if inner.Anonymous {
				listed[inner.Name] = true // as Mutex is, in DrilledMutex
			}
		}
	}
	checkMethod := func(method *ast.FuncDecl) {
		if method.Recv == nil || method.Name.Name != "prepare" && method.Name.Name != "configure" {
			return
		}
		if receiver := types.ExprString(method.Recv.List[0].Type); !listed[receiver] {
			t.Errorf("%s has a method %s, but no line in Mitigations, so it never runs", receiver, method.Name)
		}
	}
	checkType := func(spec *ast.TypeSpec) {
		if spec.Name.Name != "Mitigations" {
			return
		}
		for _, field := range spec.Type.(*ast.StructType).Fields.List {
			if written := types.ExprString(field.Type); !strings.HasPrefix(written, "Toggle[") {
				t.Errorf("Mitigations.%s is a %s; make it a Toggle, so that the compiler checks it", field.Names[0], written)
			}
		}
	}
	for _, file := range parsePackage(t) {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				checkMethod(node)
			case *ast.TypeSpec:
				checkType(node)
			}
		}
	}
}
