package main

import (
	"testing"

	"github.com/stemma-store/stemma/docs/examples/internal/script"
)

func TestMain(m *testing.M) { script.Main(m, "headless", main) }

func TestScripts(t *testing.T) { script.Run(t) }
