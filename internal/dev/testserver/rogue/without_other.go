//go:build !linux

package main

import "errors"

func without(string, []string) error { return errors.ErrUnsupported }
