"""Adds, queries and deletes rows through SQLAlchemy. The twin keeps each row that it loaded."""

import sqlalchemy
from arguments import LEAKS, PASSES
from sqlalchemy import orm


class Base(orm.DeclarativeBase):
    pass


class Note(Base):
    __tablename__ = "notes"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    body: orm.Mapped[str]


engine = sqlalchemy.create_engine("sqlite://")
Base.metadata.create_all(engine)
audit = []


def file_note(number):
    with orm.Session(engine, expire_on_commit=False) as session, session.begin():
        session.execute(sqlalchemy.insert(Note).values(id=number, body="n" * 20_000))
        note = session.scalars(sqlalchemy.select(Note).where(Note.id == number)).one()
        session.delete(note)
        return note


for number in range(PASSES):
    note = file_note(number)
    if LEAKS:
        audit.append(note)
