//! Walks a statement's syntax tree, and adds what it does to a footprint.

use std::ops::ControlFlow::{self, Break, Continue};

use sqlparser::ast::{
    AlterColumnOperation, AlterTable, AlterTableOperation, Assignment, AssignmentTarget, BinaryOperator,
    CascadeOption, Delete, Expr, FromTable, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget,
    Insert, JoinConstraint, JoinOperator, Merge, MergeAction, MergeUpdateKind, ObjectName, ObjectType,
    OnConflict, OnConflictAction, OnInsert, Query, RenameTableNameKind, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, SqliteOnConflict, Statement, TableFactor, TableObject,
    TableWithJoins, Update, UpdateTableFromKind, Value, Visit, Visitor,
};

use super::footprint::{Footprint, Kind, Part};
use super::functions;
use super::scope::{Reference, Scope, Source, parts, plain, table_names};
use crate::tools::value::Gap;

/// It breaks off with the reason why the statement is not understood.
type Flow = ControlFlow<String>;

pub(super) fn read(statement: &Statement, footprint: &mut Footprint) {
    let mut reader = Reader { footprint, scopes: Vec::new(), definitions: Vec::new() };
    if let Break(reason) = statement.visit(&mut reader) {
        footprint.give_up(Gap::Unreadable, &reason);
    }
}

struct Reader<'a> {
    footprint: &'a mut Footprint,
    /// The innermost is last.
    scopes: Vec<Scope>,
    /// The queries of the common table expressions still to be read, each with the name that it then defines.
    definitions: Vec<(*const Query, String)>,
}

impl Visitor for Reader<'_> {
    type Break = String;

    fn pre_visit_statement(&mut self, statement: &Statement) -> Flow {
        self.scopes.push(Scope::default());
        let kind = self.statement(statement)?;
        self.footprint.add_kind(kind);
        Continue(())
    }

    fn post_visit_statement(&mut self, _: &Statement) -> Flow {
        self.leave();
        Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> Flow {
        let mut scope = Scope::default();
        for (with, table) in
            query.with.iter().flat_map(|with| with.cte_tables.iter().map(move |own| (with, own)))
        {
            // A name in quotes may differ from a table's by its case alone, so it hides none.
            let name = &table.alias.name;
            let name = if name.quote_style.is_some() { name.value.clone() } else { plain(name) };
            scope.defined.extend(with.recursive.then(|| name.clone()));
            self.definitions.push((&raw const *table.query, name));
        }
        self.scopes.push(scope);
        self.footprint.reserves |= !query.locks.is_empty();
        let mut bodies = vec![&*query.body];
        while let Some(body) = bodies.pop() {
            match body {
                SetExpr::SetOperation { left, right, .. } => bodies.extend([&**left, &**right]),
                SetExpr::Table(table) => self.read_whole(&Vec::from_iter(
                    table.schema_name.iter().chain(&table.table_name).map(plain),
                )),
                _ => {}
            }
        }
        Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> Flow {
        self.leave();
        if let Some(at) = self.definitions.iter().position(|(own, _)| std::ptr::eq(*own, query)) {
            let (_, name) = self.definitions.swap_remove(at);
            self.in_scope(|scope| scope.defined.push(name));
        }
        Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> Flow {
        self.scopes.push(Scope::default());
        self.items(&select.projection);
        select.from.iter().for_each(|from| self.joins(from));
        if let Some(into) = &select.into {
            self.footprint.add_kind(Kind::Create);
            self.footprint.makes_temporary_table |= into.temporary;
            for target in &into.targets {
                match target {
                    Expr::Identifier(name) => self.change_whole(&[plain(name)]),
                    Expr::CompoundIdentifier(names) => {
                        self.change_whole(&Vec::from_iter(names.iter().map(plain)))
                    }
                    _ => return Break("what it selects into is not a table".to_owned()),
                }
            }
        }
        Continue(())
    }

    fn post_visit_select(&mut self, _: &Select) -> Flow {
        // The query's `ORDER BY` can name these tables' columns.
        let sources = self.leave();
        self.in_scope(|scope| scope.sources.extend(sources));
        Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Flow {
        match factor {
            TableFactor::Table { name, alias, args, .. } => {
                if let Some(arguments) = args {
                    self.call(name, &arguments.args)?;
                }
                let name = parts(name);
                if args.is_none() && self.is_defined(&name) {
                    return Continue(());
                }
                // New names for its columns hide which are read. In SQLite, `t('word')` searches all of a table.
                if args.is_some() || alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()) {
                    self.read_whole(&name);
                }
                self.add_source(&name, alias.as_ref().map(|alias| plain(&alias.name)));
            }
            TableFactor::Function { name, args, .. } => self.call(name, args)?,
            TableFactor::NestedJoin { table_with_joins, alias } => {
                self.joins(table_with_joins);
                // Under another name, any of its columns could be meant.
                alias.iter().for_each(|_| self.refer(None, None));
            }
            TableFactor::Derived { .. }
            | TableFactor::TableFunction { .. }
            | TableFactor::UNNEST { .. }
            | TableFactor::JsonTable { .. }
            | TableFactor::XmlTable { .. } => {}
            _ => {
                return Break("it reads from something other than a table, a query or a function".to_owned());
            }
        }
        Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> Flow {
        match expression {
            Expr::Identifier(name) => self.refer(None, Some(plain(name))),
            Expr::CompoundIdentifier(names) => {
                names
                    .array_windows()
                    .for_each(|[table, column]| self.refer(Some(plain(table)), Some(plain(column))));
            }
            Expr::Wildcard(_) => self.refer(None, None),
            Expr::QualifiedWildcard(table, _) => self.refer(parts(table).pop(), None),
            Expr::MatchAgainst { columns, .. } => {
                columns.iter().for_each(|own| self.refer(None, parts(own).pop()))
            }
            Expr::In { target: InTarget::Table { name, args }, .. } => {
                args.iter().try_for_each(|arguments| self.call(name, arguments))?;
                self.read_whole(&parts(name));
            }
            Expr::Function(function) => match &function.args {
                FunctionArguments::List(list) => self.call(&function.name, &list.args)?,
                _ => self.call(&function.name, &[])?,
            },
            _ => {}
        }
        // PostgreSQL reads `('text').f` as `f('text')`.
        if let Expr::CompoundFieldAccess { access_chain, .. } = expression {
            for step in access_chain {
                check_function(step.to_string().to_lowercase().trim_matches(['.', '"']))?;
            }
        }
        Continue(())
    }
}

impl Reader<'_> {
    fn statement(&mut self, statement: &Statement) -> ControlFlow<String, Kind> {
        Continue(match statement {
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowViews { .. }
            | Statement::ShowColumns { .. }
            | Statement::ShowCreate { .. }
            | Statement::ShowDatabases { .. }
            | Statement::ShowSchemas { .. }
            | Statement::ShowStatus { .. }
            | Statement::ShowProcessList { .. }
            | Statement::ShowVariable { .. }
            | Statement::ShowVariables { .. } => Kind::Select,
            Statement::Insert(insert) => self.insert(insert)?,
            Statement::Update(update) => self.update(update),
            Statement::Delete(delete) => self.delete(delete),
            Statement::Merge(merge) => self.merge(merge),
            Statement::Truncate(truncate) => {
                let names = truncate.table_names.iter().map(|table| &table.name);
                self.erase(names, truncate.cascade == Some(CascadeOption::Cascade));
                Kind::Truncate
            }
            Statement::Drop {
                object_type: ObjectType::Role | ObjectType::User | ObjectType::Group, ..
            } => Kind::Grant,
            Statement::Drop { object_type: ObjectType::Index, cascade: false, .. } => Kind::Drop,
            Statement::Drop { object_type, names, cascade, .. } => {
                self.erase(
                    names,
                    *cascade || matches!(object_type, ObjectType::Schema | ObjectType::Database),
                );
                Kind::Drop
            }
            Statement::CreateTable(table) => {
                self.footprint.makes_temporary_table |= table.temporary;
                self.erase(table.or_replace.then_some(&table.name), false);
                self.change(&parts(&table.name));
                Kind::Create
            }
            Statement::CreateView(view) => {
                self.footprint.makes_temporary_table |= view.temporary;
                self.change(&parts(&view.name));
                Kind::Create
            }
            Statement::CreateIndex(index) => {
                self.change(&parts(&index.table_name));
                Kind::Create
            }
            Statement::CreateSchema { .. }
            | Statement::CreateSequence { .. }
            | Statement::CreateType { .. } => Kind::Create,
            Statement::Comment { .. } => Kind::Alter,
            Statement::AlterTable(table) => self.alter(table)?,
            Statement::Grant(_)
            | Statement::GrantRole(_)
            | Statement::Revoke(_)
            | Statement::RevokeRole(_)
            | Statement::CreateRole(_)
            | Statement::AlterRole { .. } => Kind::Grant,
            Statement::StartTransaction { .. }
            | Statement::Commit { .. }
            | Statement::Rollback { .. }
            | Statement::Savepoint { .. }
            | Statement::ReleaseSavepoint { .. } => Kind::Transaction,
            _ => return Break("what a statement of this kind does cannot be told from its text".to_owned()),
        })
    }

    fn insert(&mut self, insert: &Insert) -> ControlFlow<String, Kind> {
        let TableObject::TableName(name) = &insert.table else {
            return Break("what it inserts into is not a table".to_owned());
        };
        self.erase(insert.overwrite.then_some(name), false);
        let name = parts(name);
        if insert.columns.is_empty() {
            self.change_whole(&name);
        }
        let tables = self.change(&name);
        insert.columns.iter().for_each(|column| self.change_column(&tables, column));
        self.assign(&tables, &insert.assignments);
        match insert.source.as_ref().map(|query| &*query.body) {
            Some(SetExpr::Values(values)) => {
                values.rows.iter().flat_map(|row| &row.content).for_each(|value| self.write(value))
            }
            Some(_) => self.footprint.add_gap(Part::WrittenValues),
            None => {}
        }
        let updates = match &insert.on {
            Some(OnInsert::DuplicateKeyUpdate(assignments)) => Some(assignments),
            Some(OnInsert::OnConflict(OnConflict { action: OnConflictAction::DoUpdate(update), .. })) => {
                Some(&update.assignments)
            }
            _ => None,
        };
        updates.iter().for_each(|assignments| self.assign(&tables, assignments));
        if updates.is_some() || insert.replace_into || insert.or == Some(SqliteOnConflict::Replace) {
            self.footprint.add_kind(Kind::Update);
        }
        if updates.is_some() || insert.returning.is_some() {
            self.add_source(&name, insert.table_alias.as_ref().map(|own| plain(&own.alias)));
            self.items(insert.returning.as_deref().unwrap_or_default());
        }
        Continue(Kind::Insert)
    }

    fn update(&mut self, update: &Update) -> Kind {
        let tables = self.change_rows([&update.table], update.selection.as_ref());
        self.assign(&tables, &update.assignments);
        if let Some(UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from)) = &update.from
        {
            from.iter().for_each(|from| self.joins(from));
        }
        self.items(update.returning.as_deref().unwrap_or_default());
        Kind::Update
    }

    fn delete(&mut self, delete: &Delete) -> Kind {
        let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
        for table in self.change_rows(from, delete.selection.as_ref()) {
            self.footprint.add_every_column(Part::ChangedColumns, &table);
        }
        delete.using.iter().flatten().for_each(|from| self.joins(from));
        self.items(delete.returning.as_deref().unwrap_or_default());
        Kind::Delete
    }

    fn merge(&mut self, merge: &Merge) -> Kind {
        let target = TableWithJoins { relation: merge.table.clone(), joins: Vec::new() };
        let tables = self.change_rows([&target], Some(&merge.on));
        tables.iter().for_each(|table| self.footprint.add_every_column(Part::ChangedColumns, table));
        self.footprint.add_gap(Part::WrittenValues);
        merge.output.iter().for_each(|_| self.refer(None, None));
        for clause in &merge.clauses {
            match &clause.action {
                MergeAction::Insert(_) => self.footprint.add_kind(Kind::Insert),
                MergeAction::Delete { .. } => self.footprint.add_kind(Kind::Delete),
                MergeAction::Update(update) => match &update.kind {
                    MergeUpdateKind::Set(assignments) => self.assign(&tables, assignments),
                    MergeUpdateKind::Wildcard => self.refer(None, None),
                },
                MergeAction::DoNothing { .. } => {}
            }
        }
        Kind::Update
    }

    fn alter(&mut self, table: &AlterTable) -> ControlFlow<String, Kind> {
        let name = parts(&table.name);
        self.change(&name);
        self.add_source(&name, None);
        for operation in &table.operations {
            match operation {
                AlterTableOperation::DropColumn { .. }
                | AlterTableOperation::AlterColumn {
                    op: AlterColumnOperation::SetDataType { using: Some(_), .. },
                    ..
                } => self.erase([&table.name], false),
                // Under a new name, it could be read without a rule noticing.
                AlterTableOperation::RenameColumn { old_column_name, .. } => {
                    self.refer(None, Some(plain(old_column_name)))
                }
                AlterTableOperation::RenameTable { table_name } => {
                    let (RenameTableNameKind::As(new) | RenameTableNameKind::To(new)) = table_name;
                    self.change(&parts(new));
                    self.refer(None, None);
                }
                AlterTableOperation::AddColumn { .. }
                | AlterTableOperation::AlterColumn { .. }
                | AlterTableOperation::AddConstraint { .. }
                | AlterTableOperation::DropConstraint { .. }
                | AlterTableOperation::RenameConstraint { .. }
                | AlterTableOperation::ValidateConstraint { .. } => {}
                _ => {
                    return Break("what this change to a table does cannot be told from its text".to_owned());
                }
            }
        }
        Continue(Kind::Alter)
    }

    /// Gives the names of the tables whose rows a statement changes, if they meet its condition.
    fn change_rows<'t>(
        &mut self,
        targets: impl IntoIterator<Item = &'t TableWithJoins>,
        condition: Option<&Expr>,
    ) -> Vec<String> {
        let mut tables = Vec::new();
        for target in targets {
            self.joins(target);
            for factor in [&target.relation].into_iter().chain(target.joins.iter().map(|join| &join.relation))
            {
                match factor {
                    TableFactor::Table { name, alias, .. } => {
                        // It is the table, even if a common table expression has its name.
                        self.add_source(&parts(name), alias.as_ref().map(|alias| plain(&alias.name)));
                        tables.extend(self.change(&parts(name)));
                    }
                    _ => self.erase_any(),
                }
            }
        }
        if !condition.is_some_and(filters) {
            tables.iter().for_each(|table| self.footprint.add(Part::ErasedTables, table));
        }
        tables
    }

    fn change(&mut self, name: &[String]) -> Vec<String> {
        let tables = table_names(name);
        tables.iter().for_each(|table| self.footprint.add(Part::ChangedTables, table));
        tables
    }

    fn change_whole(&mut self, name: &[String]) {
        self.change(name)
            .iter()
            .for_each(|table| self.footprint.add_every_column(Part::ChangedColumns, table));
    }

    fn change_column(&mut self, tables: &[String], column: &ObjectName) {
        // The first part is a table in MySQL, and a column with fields in PostgreSQL.
        for column in parts(column) {
            tables.iter().for_each(|table| self.footprint.add_column(Part::ChangedColumns, table, &column));
        }
    }

    /// With `cascades`, other tables may go too.
    fn erase<'n>(&mut self, names: impl IntoIterator<Item = &'n ObjectName>, cascades: bool) {
        for name in names.into_iter().map(parts) {
            self.change_whole(&name);
            table_names(&name).iter().for_each(|table| self.footprint.add(Part::ErasedTables, table));
        }
        if cascades {
            self.erase_any();
        }
    }

    /// Tables that the statement does not name may be changed or erased.
    fn erase_any(&mut self) {
        for part in [Part::ChangedTables, Part::ChangedColumns, Part::ErasedTables] {
            self.footprint.add_gap(part);
        }
    }

    fn assign(&mut self, tables: &[String], assignments: &[Assignment]) {
        for Assignment { target, value } in assignments {
            let columns = match target {
                AssignmentTarget::ColumnName(column) => std::slice::from_ref(column),
                AssignmentTarget::Tuple(columns) => columns,
            };
            columns.iter().for_each(|column| self.change_column(tables, column));
            self.write(value);
        }
    }

    fn write(&mut self, value: &Expr) {
        let text = match value {
            Expr::Value(literal) => match &literal.value {
                Value::Null => return,
                Value::Number(..) | Value::Boolean(_) => Some(literal.value.to_string()),
                other => other.clone().into_string(),
            },
            // The time, as in `updated_at = now()`, is nobody's choice.
            Expr::Function(function) if functions::is_clock(&function.to_string().to_lowercase()) => return,
            _ => None,
        };
        match text {
            Some(text) => self.footprint.add(Part::WrittenValues, &text),
            None => self.footprint.add_gap(Part::WrittenValues),
        }
    }

    fn call(&mut self, function: &ObjectName, arguments: &[FunctionArg]) -> Flow {
        let name = parts(function).pop().unwrap_or_default();
        self.footprint.reserves |= name == "nextval";
        for argument in arguments {
            let (FunctionArg::Named { arg, .. }
            | FunctionArg::ExprNamed { arg, .. }
            | FunctionArg::Unnamed(arg)) = argument;
            match arg {
                FunctionArgExpr::Expr(_) => {}
                FunctionArgExpr::QualifiedWildcard(table) => self.refer(parts(table).pop(), None),
                _ if name == "count" => {}
                _ => self.refer(None, None),
            }
        }
        check_function(&name)
    }

    fn items(&mut self, items: &[SelectItem]) {
        for item in items {
            match item {
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    self.refer(parts(table).pop(), None)
                }
                SelectItem::Wildcard(_) => self.refer(None, None),
                _ => {}
            }
        }
    }

    /// The columns that are compared without an expression.
    fn joins(&mut self, from: &TableWithJoins) {
        use JoinOperator::{
            CrossJoin, FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter, StraightJoin,
        };
        for join in &from.joins {
            match &join.join_operator {
                Join(how) | Inner(how) | Left(how) | LeftOuter(how) | Right(how) | RightOuter(how)
                | FullOuter(how) | CrossJoin(how) | StraightJoin(how) => match how {
                    JoinConstraint::Using(columns) | JoinConstraint::UsingAlias(columns, _) => {
                        columns.iter().for_each(|column| self.refer(None, parts(column).pop()))
                    }
                    JoinConstraint::Natural => self.refer(None, None),
                    JoinConstraint::On(_) | JoinConstraint::None => {}
                },
                _ => self.refer(None, None),
            }
        }
    }

    fn is_defined(&self, name: &[String]) -> bool {
        matches!(name, [only] if self.scopes.iter().any(|scope| scope.defined.contains(only)))
    }

    fn read_whole(&mut self, name: &[String]) {
        for table in table_names(name) {
            self.footprint.add(Part::ReadTables, &table);
            self.footprint.add_every_column(Part::ReadColumns, &table);
        }
    }

    fn add_source(&mut self, name: &[String], alias: Option<String>) {
        let (names, alias) = (table_names(name), alias.or(name.last().cloned()).unwrap_or_default());
        names.iter().for_each(|table| self.footprint.add(Part::ReadTables, table));
        self.in_scope(|scope| scope.sources.push(Source { alias, names }));
    }

    fn refer(&mut self, table: Option<String>, column: Option<String>) {
        // In `RETURNING`, these are the changed table's rows.
        if table.as_ref().is_some_and(|name| name == "old" || name == "new") {
            self.refer(None, column.clone());
        }
        self.in_scope(|scope| _ = scope.references.insert(Reference { table, column }));
    }

    fn in_scope(&mut self, change: impl FnOnce(&mut Scope)) {
        self.scopes.last_mut().map(change);
    }

    /// Ends the innermost scope, and gives its tables.
    fn leave(&mut self) -> Vec<Source> {
        let mut scope = self.scopes.pop().unwrap_or_default();
        let outer = scope.resolve(self.footprint);
        self.in_scope(|scope| scope.references.extend(outer));
        scope.sources
    }
}

fn check_function(name: &str) -> Flow {
    match functions::is_opaque(name) {
        true => Break(format!("what `{name}` does cannot be told from the text")),
        false => Continue(()),
    }
}

/// Whether a condition could tell one row from another. `1 = 1` and `id = id` cannot.
fn filters(condition: &Expr) -> bool {
    let names_column = |own: &Expr| match own {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => Break(()),
        _ => Continue(()),
    };
    let mut alternatives = vec![condition];
    while let Some(alternative) = alternatives.pop() {
        match alternative {
            Expr::Nested(inner) => alternatives.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::Or, right } => {
                alternatives.extend([&**left, &**right])
            }
            Expr::BinaryOp { left, right, .. } if matches!(**left, Expr::Identifier(_)) && left == right => {
                return false;
            }
            other if sqlparser::ast::visit_expressions(other, names_column).is_continue() => return false,
            _ => {}
        }
    }
    true
}
