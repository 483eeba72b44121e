package api

func (s *server) runRoutes() {}
