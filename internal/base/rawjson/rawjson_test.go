package rawjson

import (
	"slices"
	"testing"
)

func TestEditsKeepEveryOtherByte(t *testing.T) {
	doc := []byte(` { "a\u0062" : [ 1e400 , "x\\" ] , "c":{ } ,"d":"\ud800" } `)
	v, err := Parse(doc)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		edits []Edit
		want  string
	}{
		{[]Edit{v.Get("c").Set("k", Quote("\n")), v.Get("ab").Append([]byte("2"))}, ` { "a\u0062" : [ 1e400 , "x\\" ,2] , "c":{ "k":"\n"} ,"d":"\ud800" } `},
		{[]Edit{v.Set("ab", []byte("0"))}, ` { "a\u0062" : 0 , "c":{ } ,"d":"\ud800" } `},
		{[]Edit{v.Without("ab", "absent")}, ` {"c":{ },"d":"\ud800"} `},
	} {
		if got := Splice(doc, test.edits); string(got) != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
	if v.Get("d").Exact() || v.Get("absent").Get("below").Kind() != Absent {
		t.Error("a lone surrogate is exact, or an absent value has a member")
	}
}

func TestStringsTellsKeysFromValues(t *testing.T) {
	var keys, values []string
	for s := range Of([]byte(`{"a" :["\"",{"b":"\\"}],"c":1}`)).Strings() {
		if s.IsKey() {
			keys = append(keys, s.Text())
		} else {
			values = append(values, s.Text())
		}
	}
	if !slices.Equal(keys, []string{"a", "b", "c"}) || !slices.Equal(values, []string{`"`, `\`}) {
		t.Errorf("keys %q, values %q", keys, values)
	}
}
