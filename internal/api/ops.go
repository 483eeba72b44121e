package api

func (s *server) opsRoutes() {}
