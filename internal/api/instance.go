package api

func (s *server) instanceRoutes() {}
