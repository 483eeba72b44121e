package cli

import "github.com/stemma-store/stemma/store"

func init() { _ = store.LimitQueryMemory() } // nothing is open yet
