"""An expense desk in Streamlit. Like many such tools, it does not check for a repeated claim."""

import sqlite3
from pathlib import Path

import streamlit as st

LIMIT = 500


def sql(statement, *values):
    with sqlite3.connect("claims.sqlite") as connection:
        return connection.execute(statement, values).fetchall()


def sign_in():
    with st.form("login"):
        password = st.text_input("Password", type="password")
        if st.form_submit_button("Sign in"):
            if password == Path("password").read_text():
                st.session_state.signed_in = True
                st.rerun()
            st.error("Wrong password.")


def new_claim():
    with st.form("new"):
        claim = st.text_input("Claim number")
        employee = st.text_input("Employee")
        category = st.selectbox("Category", ["Meals", "Travel", "Equipment"])
        amount = st.number_input("Amount", min_value=0.0)
        if not st.form_submit_button("Submit claim"):
            return
    if amount > LIMIT:
        st.error(f"Not saved: a claim over {LIMIT} needs a purchase order.")
    else:
        sql("INSERT INTO claims VALUES (?, ?, ?, ?, 'open')", claim, employee, category, amount)
        st.success(f"Saved {claim}.")


def review():
    claim = st.selectbox("Claim to review", [row[0] for row in sql("SELECT claim FROM claims")])
    state = st.radio("Decision", ["approved", "declined"], index=None)
    if st.button("Record decision", disabled=not state):
        sql("UPDATE claims SET state = ? WHERE claim = ?", state, claim)
        st.success(f"{claim} is {state}.")


st.title("Expense claims")
if not st.session_state.get("signed_in"):
    sign_in()
elif st.query_params.get("page") == "review":
    review()
else:
    new_claim()
