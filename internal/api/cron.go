package api

func (s *server) cronRoutes() {}
