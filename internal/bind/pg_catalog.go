package bind

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
)

// A pgTable is a table of pg_catalog. Of its columns, one that ends in # has numbers, in ? booleans,
// in * or + lists of large or small numbers, and the others text. Those that are written name=value come last, and have
// that value in every row. A table that nothing fills is of things that Sumac does not have: its
// columns have the type of NULL, which suits whatever a client does with them.
type pgTable struct {
	columns string
	fill    func(*pgCatalog)
}

// The numbers that PostgreSQL gives to its own objects.
const (
	pgCatalogOID = 11
	pgMainOID    = 2200
	pgHeapOID    = 2
	pgBtreeOID   = 403
	pgFirstOID   = 16384 // of a user's
)

var pgVector = types.ListOf(types.Of(types.SmallInt))

func pgTables() map[string]pgTable {
	one := func(c *pgCatalog) { c.add() }
	return map[string]pgTable{
		"pg_namespace": {"oid# nspname nspowner=10 nspacl=NULL", (*pgCatalog).namespaces},
		"pg_class": {"oid# relname relnamespace# relkind relam# reltuples# relhasindex? relchecks# relpersistence relowner=10 reltype=0 reloftype=0 " +
			"reltablespace=0 reltoastrelid=0 relpages=0 relisshared=false relhasrules=false relhastriggers=false relhassubclass=false relrowsecurity=false " +
			"relforcerowsecurity=false relispopulated=true relispartition=false relreplident=d relacl=NULL reloptions=NULL relpartbound=NULL", (*pgCatalog).classes},
		"pg_attribute": {"attrelid# attname attnum# atttypid# atttypmod# attlen# attndims# attnotnull? atthasdef? attisdropped=false attcollation=0 " +
			"attidentity= attgenerated= attstorage=p attcompression= attstattarget=-1 attislocal=true attinhcount=0 attacl=NULL attoptions=NULL attfdwoptions=NULL",
			(*pgCatalog).attributes},
		"pg_attrdef": {"adrelid# adnum# adbin", (*pgCatalog).defaults},
		"pg_index": {"indexrelid# indrelid# indnatts# indnkeyatts# indisunique? indisprimary? indkey+ indclass* indoption+ indisclustered=false indisvalid=true " +
			"indisready=true indislive=true indimmediate=true indisexclusion=false indisreplident=false indnullsnotdistinct=false indexprs=NULL indpred=NULL",
			(*pgCatalog).indexes},
		"pg_constraint": {"oid# conname connamespace# contype conrelid# conindid# conkey* condeferrable=false condeferred=false convalidated=true conislocal=true " +
			"connoinherit=false contypid=0 conparentid=0 confrelid=0 confupdtype= confdeltype= confmatchtype= confkey=NULL", (*pgCatalog).constraints},
		"pg_sequence": {"seqrelid# seqincrement# seqmin# seqmax# seqcycle? seqstart=NULL seqtypid=20 seqcache=1", (*pgCatalog).sequences},
		"pg_type": {"oid# typname typlen# typcategory typelem# typarray# typinput typnamespace=11 typowner=10 typtype=b typdelim=, typrelid=0 typbasetype=0 " +
			"typtypmod=-1 typndims=0 typnotnull=false typisdefined=true typcollation=0 typdefault=NULL typacl=NULL", (*pgCatalog).types},
		"pg_settings": {"name setting", (*pgCatalog).settings},
		"pg_am":       {"oid# amname amtype", (*pgCatalog).methods},
		"pg_tables":   {"schemaname tablename hasindexes? tableowner=sumac tablespace=NULL hasrules=false hastriggers=false rowsecurity=false", (*pgCatalog).tables},
		"pg_views":    {"schemaname viewname definition viewowner=sumac", (*pgCatalog).views},
		"pg_database": {"oid=1 datname=sumac datdba=10 encoding=6 datcollate=C datctype=C daticulocale=NULL datlocprovider=c datistemplate=false " +
			"datallowconn=true datconnlimit=-1 dattablespace=0 datacl=NULL", one},
		"pg_roles": {"oid=10 rolname=sumac rolsuper=false rolinherit=true rolcreaterole=false rolcreatedb=false rolcanlogin=true rolreplication=false " +
			"rolbypassrls=false rolconnlimit=-1 rolvaliduntil=NULL", one},

		"pg_auth_members":          {columns: "roleid member grantor admin_option"},
		"pg_collation":             {columns: "oid collname collnamespace"},
		"pg_depend":                {columns: "classid objid objsubid refclassid refobjid refobjsubid deptype"},
		"pg_description":           {columns: "objoid classoid objsubid description"},
		"pg_enum":                  {columns: "oid enumtypid enumsortorder enumlabel"},
		"pg_extension":             {columns: "oid extname extowner extnamespace extversion"},
		"pg_inherits":              {columns: "inhrelid inhparent inhseqno inhdetachpending"},
		"pg_opclass":               {columns: "oid opcname opcmethod opcdefault"},
		"pg_policy":                {columns: "oid polname polrelid polcmd polpermissive polroles polqual polwithcheck"},
		"pg_publication":           {columns: "oid pubname puballtables"},
		"pg_publication_namespace": {columns: "oid pnpubid pnnspid"},
		"pg_publication_rel":       {columns: "oid prpubid prrelid prqual prattrs"},
		"pg_range":                 {columns: "rngtypid rngsubtype rngmultitypid"},
		"pg_rewrite":               {columns: "oid rulename ev_class ev_type ev_enabled"},
		"pg_statistic_ext":         {columns: "oid stxrelid stxname stxnamespace stxkind stxstattarget"},
		"pg_tablespace":            {columns: "oid spcname spcowner"},
	}
}

// pgCatalog is the database in PostgreSQL's terms, and the rows of one table about it.
type pgCatalog struct {
	*information
	taken   map[int64]bool
	schemas map[string]int64
	objects []pgObject
}

// A pgObject is a relation, whose kind is PostgreSQL's letter for it, or a CHECK.
type pgObject struct {
	oid                int64
	kind               string
	full, schema, name string
	temp               bool
	table              *store.Table // itself, or what it belongs to
	owner              int64        // the number of that
	index              store.Index
	definition         string // of a view or a CHECK
}

const pgCheck = "CHECK"

// postgresTable reports false if a name is not in pg_catalog, or a user's table hides it.
func (b *binder) postgresTable(t *sql.TableName) (relation, bool, error) {
	name := strings.TrimPrefix(fold(t.Name.Text), sql.PostgresSchema+".")
	if !strings.HasPrefix(name, "pg_") || b.exists(t.Name.Text) {
		return relation{}, false, nil
	}
	table, ok := pgTables()[name]
	if !ok {
		return relation{}, false, nil
	}
	schema, fixed := table.schema()
	var rows [][]vec.Value
	if table.fill != nil {
		c := b.postgresCatalog(t.Name.Offset)
		table.fill(c)
		rows = seq.Map(c.rows, func(row []vec.Value) []vec.Value { return append(row, fixed...) })
	}
	r, err := b.constants(schema, rows).as(name, t.Alias)
	return r, true, err
}

func (t pgTable) schema() (fields []types.Field, fixed []vec.Value) {
	marks := map[byte]types.Type{'#': bigint, '?': boolean, '*': types.ListOf(bigint), '+': pgVector}
	for column := range strings.FieldsSeq(t.columns) {
		f := types.Field{Name: column}
		if name, text, ok := strings.Cut(column, "="); ok {
			fixed = append(fixed, pgConstant(text))
			f = types.Field{Name: name, Type: fixed[len(fixed)-1].Type}
		} else if marked, ok := marks[column[len(column)-1]]; ok {
			f = types.Field{Name: column[:len(column)-1], Type: marked}
		} else if t.fill != nil {
			f.Type = varchar
		}
		fields = append(fields, f)
	}
	return fields, fixed
}

func pgConstant(text string) vec.Value {
	switch n, err := strconv.Atoi(text); {
	case err == nil:
		return pgInt(n)
	case text == "NULL":
		return vec.NullOf(types.Type{})
	case text == "true" || text == "false":
		return vec.BoolOf(text == "true")
	}
	return vec.TextOf(text)
}

func pgInt[T int | int16 | int32 | int64 | uint32](n T) vec.Value { return vec.IntOf(bigint, int64(n)) }

// postgresCatalog lists the objects that the statement can see.
func (b *binder) postgresCatalog(offset int) *pgCatalog {
	c := &pgCatalog{
		information: &information{binder: b, stored: b.catalog.Stored(), offset: offset},
		taken:       map[int64]bool{},
		schemas:     map[string]int64{sql.PostgresSchema: pgCatalogOID, sql.MainSchema: pgMainOID},
	}
	if c.stored == nil {
		return c
	}
	for _, name := range append(c.stored.ObjectNames(store.SchemaObject), InformationSchema) {
		c.schemas[name] = c.number("schema", name)
	}
	for _, name := range b.catalog.TableNames() {
		c.addRelation(name)
	}
	for _, name := range c.stored.ObjectNames(store.SequenceObject) {
		c.addObject(pgObject{kind: "S", full: name})
	}
	b.spent += len(c.objects)
	return c
}

// number gives an object its OID. A client looks that up in one statement and uses it in the
// next, so it follows from the name, and not from what else there is.
func (c *pgCatalog) number(kind, name string) int64 {
	h := fnv.New32a()
	h.Write([]byte(kind + " " + fold(name)))
	oid := pgFirstOID + int64(h.Sum32()>>2)
	for c.taken[oid] {
		oid++
	}
	c.taken[oid] = true
	return oid
}

func (c *pgCatalog) addObject(o pgObject) pgObject {
	if o.oid = c.number(o.kind, o.full+" "+o.name); o.name == "" {
		o.schema, o.name = c.split(o.full)
	}
	c.objects = append(c.objects, o)
	return o
}

func (c *pgCatalog) addRelation(name string) {
	if v, ok := c.catalog.View(name); ok {
		o := pgObject{kind: "v", full: name, definition: c.stored.Shown(v)}
		if c.stored.States(v) != nil {
			o.kind = "m"
		}
		c.addObject(o)
		return
	}
	t := c.stored.Table(name)
	o := c.addObject(pgObject{kind: "r", full: name, table: t, temp: t == nil || t.Temp && c.stored.HasFolder()})
	if o.owner = o.oid; t == nil {
		return
	}
	for _, x := range t.Indexes {
		o.kind, o.name, o.index = "i", x.Name, x
		c.addObject(o)
	}
	for _, check := range t.Checks {
		o.kind, o.name, o.index, o.definition = pgCheck, check.Name, store.Index{}, check.SQL
		c.addObject(o)
	}
}

// each returns the objects of some kinds.
func (c *pgCatalog) each(kinds ...string) []pgObject {
	return seq.Keep(c.objects, func(o pgObject) bool { return slices.Contains(kinds, o.kind) })
}

func (c *pgCatalog) relations() []pgObject { return c.each("r", "v", "m", "i", "S") }

func (c *pgCatalog) add(row ...vec.Value) { c.rows = append(c.rows, row) }

func (c *pgCatalog) namespaces() {
	for name, oid := range c.schemas {
		c.add(pgInt(oid), vec.TextOf(name))
	}
	seq.SortFunc(c.rows, func(a, b []vec.Value) int { return a[1].Compare(b[1]) })
}

func (c *pgCatalog) classes() {
	for _, o := range c.relations() {
		method, persistence := map[string]int{"r": pgHeapOID, "m": pgHeapOID, "i": pgBtreeOID}[o.kind], "p"
		rows, indexes, checks := int64(-1), 0, 0
		if o.table != nil {
			if rows = o.table.Rows(); o.kind == "r" {
				indexes, checks = len(o.table.Indexes), len(o.table.Checks)
			}
		}
		if o.temp {
			persistence = "t"
		}
		c.add(pgInt(o.oid), vec.TextOf(o.name), pgInt(c.schemas[o.schema]), vec.TextOf(o.kind), pgInt(method), pgInt(rows),
			vec.BoolOf(indexes > 0), pgInt(checks), vec.TextOf(persistence))
	}
}

// fields has none for a view that no longer binds, so that it hides no other.
func (c *pgCatalog) fields(o pgObject) []types.Field {
	switch {
	case o.kind == "i":
		return seq.Pick(o.table.Fields, o.index.Columns)
	case o.table != nil:
		return o.table.Fields
	}
	r, err := c.tableName(&sql.TableName{Name: sql.Ident{Text: o.full, Offset: c.offset}, Quote: '"'})
	if err != nil {
		return nil
	}
	c.useSources(r.node, r.ids())
	return seq.Map(r.fields, func(f field) types.Field { return types.Field{Name: f.name, Type: c.Type(f.id)} })
}

func (c *pgCatalog) attributes() {
	for _, o := range c.each("r", "v", "m", "i") {
		for i, f := range c.fields(o) {
			var rule store.Rule
			if o.kind == "r" && o.table != nil {
				rule = o.table.Rule(i)
			}
			oid, modifier := pg.Of(f.Type)
			dimensions := 0
			if _, array := pg.Find(oid); array {
				dimensions = 1
			}
			c.add(pgInt(o.oid), vec.TextOf(f.Name), pgInt(i+1), pgInt(oid), pgInt(modifier), pgInt(pg.Size(oid)), pgInt(dimensions),
				vec.BoolOf(rule.NotNull), vec.BoolOf(rule.Default != ""))
		}
	}
}

func (c *pgCatalog) defaults() {
	for _, o := range c.each("r") {
		for i := 0; o.table != nil && i < len(o.table.Fields); i++ {
			if text := o.table.Rule(i).Default; text != "" {
				c.add(pgInt(o.oid), pgInt(i+1), vec.TextOf(text))
			}
		}
	}
}

// key returns the numbers of an index's columns, times a factor, as a list of some type.
func (o pgObject) key(list types.Type, factor int) vec.Value {
	return vec.Value{Type: list, List: seq.Map(o.index.Columns, func(column int) vec.Value { return vec.IntOf(list.ElemType(), int64(factor*(column+1))) })}
}

func (c *pgCatalog) indexes() {
	for _, o := range c.each("i") {
		n := pgInt(len(o.index.Columns))
		c.add(pgInt(o.oid), pgInt(o.owner), n, n, vec.BoolOf(o.index.Kind != store.PlainIndex), vec.BoolOf(o.index.Kind == store.PrimaryKey),
			o.key(pgVector, 1), o.key(types.ListOf(bigint), 0), o.key(pgVector, 0))
	}
}

// constraints gives a key the number of its index.
func (c *pgCatalog) constraints() {
	for _, o := range c.each("i", pgCheck) {
		kind, index := map[store.IndexKind]string{store.PrimaryKey: "p", store.UniqueKey: "u"}[o.index.Kind], o.oid
		if o.kind == pgCheck {
			kind, index = "c", 0
		}
		if kind != "" {
			c.add(pgInt(o.oid), vec.TextOf(o.name), pgInt(c.schemas[o.schema]), vec.TextOf(kind), pgInt(o.owner), pgInt(index), o.key(types.ListOf(bigint), 1))
		}
	}
}

func (c *pgCatalog) sequences() {
	for _, o := range c.each("S") {
		stored, _ := c.stored.Object(store.SequenceObject, o.full)
		q := stored.Sequence()
		c.add(pgInt(o.oid), pgInt(q.Step), pgInt(q.Min), pgInt(q.Max), vec.BoolOf(q.Cycle))
	}
}

func (c *pgCatalog) types() {
	for _, t := range pg.All {
		c.add(pgInt(t.OID), vec.TextOf(t.Name), pgInt(t.Size), vec.TextOf(t.Category), pgInt(0), pgInt(t.Array), vec.TextOf(t.Name+"in"))
		c.add(pgInt(t.Array), vec.TextOf("_"+t.Name), pgInt(-1), vec.TextOf("A"), pgInt(t.OID), pgInt(0), vec.TextOf("array_in"))
	}
}

func (c *pgCatalog) settings() {
	for _, name := range c.catalog.SettingNames() {
		if v, err := c.catalog.Setting(name); err == nil {
			c.add(vec.TextOf(name), vec.TextOf(v.String()))
		}
	}
}

func (c *pgCatalog) methods() {
	c.add(pgInt(pgHeapOID), vec.TextOf("heap"), vec.TextOf("t"))
	c.add(pgInt(pgBtreeOID), vec.TextOf("btree"), vec.TextOf("i"))
}

func (c *pgCatalog) tables() {
	for _, o := range c.each("r") {
		c.add(vec.TextOf(o.schema), vec.TextOf(o.name), vec.BoolOf(o.table != nil && len(o.table.Indexes) > 0))
	}
}

func (c *pgCatalog) views() {
	for _, o := range c.each("v") {
		c.add(vec.TextOf(o.schema), vec.TextOf(o.name), textOrNull(o.definition))
	}
}
