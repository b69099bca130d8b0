"""Files that resemble another layout than their own."""

import random
import uuid

import pandas as pd
import pyarrow as pa
import pytest

from veilmine import InputError, read_baskets


@pytest.mark.parametrize("header", ["0,1,2", "V1,V2,V3"])
def test_an_empty_row_under_numbered_columns(read, header):
    assert list(read(f"{header}\n\negg,jam,tea\nham,milk,\negg,,\n"))[1] == ("ham", "milk")


@pytest.mark.parametrize("marks", ["01", ("False", "True"), ("", "x")])
def test_one_hot_exports_pasted_together(read, marks):
    choose, header = random.Random(1).choice, "id,tea,jam,bun\n"
    rows = [f"{row},{marks[1]},{choose(marks)},{choose(marks)}\n" for row in range(12)]
    pasted = read("".join([header, *rows[:6], header, *rows[6:]]))
    assert list(pasted) == list(read("".join([header, *rows])))


def test_a_frame_read_with_the_wrong_separator_is_refused():
    frame = pd.DataFrame({"order_id,product": ["1,Tea", "1,Jam", "2,Tea", "2,Bun", "3,Jam"]})
    with pytest.raises(InputError):
        read_baskets(frame)


def test_a_model_name_is_no_count(read):
    assert len(read("BMW X5,BMW X3\nBMW X1,BMW X5\nBMW X3,BMW X1\n").items) == 3


def test_a_column_of_uuids_can_be_the_basket():
    orders = pa.array([uuid.UUID(int=order).bytes for order in (1, 1, 2)], pa.uuid())
    table = pa.table({"order_id": orders, "product": ["Tea", "Jam", "Tea"]})
    assert list(read_baskets(table)) == [("Jam", "Tea"), ("Tea",)]
