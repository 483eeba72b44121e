package api

func (s *server) transcriptRoutes() {}
