package sumac

// MemoryUsed is what tables and statements hold of the memory limit.
func (db *DB) MemoryUsed() int64 { return db.engine.MemoryUsed() }
