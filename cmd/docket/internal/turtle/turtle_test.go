package turtle_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/cmd/docket/internal/turtle"
)

func parse(text string) (lines []string, err error) {
	show := func(t turtle.Term) string {
		return map[turtle.Kind]string{turtle.IRI: t.Text, turtle.Blank: "_", turtle.Literal: fmt.Sprintf("%q%s", t.Text, t.Language)}[t.Kind]
	}
	err = turtle.Parse(text, func(t turtle.Triple) {
		lines = append(lines, strings.ReplaceAll(show(t.Subject)+" "+t.Predicate+" "+show(t.Object), turtle.RDF, ""))
	})
	return lines, err
}

func TestSyntax(t *testing.T) {
	const p = "@prefix : <x:> . "
	for text, expected := range map[string][]string{
		"":                                      nil,
		"<x:s> <x:p> <x:o#1>.# done":            {"x:s x:p x:o#1"},
		"PREFIX a: <x:>\r\na:s a a:o ;; a:p 1.": {"x:s type x:o", `x:s x:p "1"`},
		p + ":s :p :a.b, :1, :c\\/d, :%20, :한.": {"x:s x:p x:a.b", "x:s x:p x:1", "x:s x:p x:c/d", "x:s x:p x:%20", "x:s x:p x:한"},
		p + ":s :p -1.5e3, .5, true; .":         {`x:s x:p "-1.5e3"`, `x:s x:p ".5"`, `x:s x:p "true"`},
		p + `:s :p "a\"#\u00e9\n"@de-CH, 'b'^^:t, "", """c"` + "\r\n" + `d""", '''it's''' .`: {
			`x:s x:p "a\"#é\n"de-CH`, `x:s x:p "b"`, `x:s x:p ""`, `x:s x:p "c\"\nd"`, `x:s x:p "it's"`,
		},
		p + "[ :p [] ] . _:b :p (:a) .":                                   {"_ x:p _", "_ first x:a", "_ rest nil", "_ x:p _"},
		"@base <http://e.example/a%20b/> . <é%FF> <p?%41> <#%2> .":        {"http://e.example/a%20b/é%FF http://e.example/a%20b/p?%41 http://e.example/a%20b/#%2"},
		"@base <http://e.example/a/b> . @prefix p: <#> . <../é> p:q <> .": {"http://e.example/é http://e.example/a/b#q http://e.example/a/b"},
	} {
		got, err := parse(text)
		require.NoError(t, err, text)
		require.Equal(t, expected, got, text)
	}
}

func TestErrorsGiveTheLine(t *testing.T) {
	for text, expected := range map[string]string{
		"\nskos:a skos:b skos:c .":          "2: the prefix skos: is not declared",
		"<a> <b> <c>\n<a> <b> <c> .":        `2: this is not Turtle: "." should stand`,
		"<a> <b> ( <c>":                     "1: the text ends",
		"<a> <b> \"open\n\" .":              "1: this is not Turtle",
		"<a> <b> \"\\q\" .":                 "no escape",
		"\n\n<a> <b> \"caf\xe9\" .":         "3: the text is not UTF-8",
		`<?xml version="1.0"?>`:             "1: this is not Turtle",
		strings.Repeat("[ <p> ", 1_000_000): "nest more than",
	} {
		_, err := parse(text)
		require.ErrorContains(t, err, expected)
	}
}
